"""Writes nodes and relationships over Bolt, in batches that a server on default memory can take."""

from collections.abc import Iterator, Sequence

from heapgraph.database.schema import LABELS, MARKER, RELATIONSHIPS
from heapgraph.loader.graph import Columns, Graph
from heapgraph.loader.parallel import in_parallel
from heapgraph.loader.writers.claims import Claim

BATCH = 20_000


def write_graph(claim: Claim, graph: Graph) -> None:
    """For a graph that is small enough to hold in lists."""
    written = in_parallel(lambda nodes: create_nodes(claim, *nodes), graph.nodes)
    ids = dict(zip((nodes.label for nodes in graph.nodes), written, strict=True))
    for type_name, start_label, starts, end_label, ends, columns in graph.relationships:
        start_ids, end_ids = [ids[start_label][at] for at in starts], [ids[end_label][at] for at in ends]
        create_relationships(claim, type_name, start_ids, end_ids, columns)


def create_nodes(claim: Claim, label: str, columns: Columns) -> list[int]:
    """Return their internal ids, which is by far the fastest way to find them again."""
    properties = _properties(columns, LABELS[label].properties)
    cypher = (
        f"UNWIND range(0, $count - 1) AS i CREATE (n:{label}:{MARKER} {{dump: $dump, {properties}}}) "
        "RETURN collect(id(n)) AS ids"
    )
    return [node for batch in _batches(columns) for node in claim.write(cypher, **batch)[0]["ids"]]


def create_relationships(
    claim: Claim, type_name: str, starts: Sequence[int], ends: Sequence[int], columns: Columns
) -> None:
    properties = _properties(columns, RELATIONSHIPS[type_name].properties)
    cypher = (
        "UNWIND range(0, $count - 1) AS i MATCH (a) WHERE id(a) = $_start[i] MATCH (b) WHERE id(b) = $_end[i] "
        f"CREATE (a)-[:{type_name} {{{properties}}}]->(b) RETURN count(*) AS created"
    )
    for batch in _batches({"start": starts, "end": ends, **columns}):
        claim.write(cypher, **batch)


def _properties(columns: Columns, declared: dict[str, str]) -> str:
    assert columns.keys() <= declared.keys(), columns.keys() - declared.keys()
    return ", ".join(f"`{name}`: $_{name}[i]" for name in sorted(columns))


def _batches(columns: Columns) -> Iterator[dict[str, object]]:
    size = len(next(iter(columns.values())))
    for start in range(0, size, BATCH):
        lists = {f"_{name}": list(values[start : start + BATCH]) for name, values in columns.items()}
        yield {"count": min(BATCH, size - start), **lists}
