"""Writes nodes and relationships over Bolt, in batches that a server on default memory can take."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from heapgraph.common.rows import Row
from heapgraph.database.schema import LABELS, MARKER, RELATIONSHIPS
from heapgraph.loader.outline.elements import Columns, Nodes, Outline
from heapgraph.loader.store.leases import Lease

BATCH = 20_000


def write_graph(lease: Lease, graph: Outline) -> None:
    """For a graph that is small enough to hold in lists."""

    def write(nodes: Nodes) -> tuple[str, list[int]]:
        links = {
            each.type: {"start": each.starts, "end": each.ends, **each.columns}
            for each in graph.relationships
            if each.start_label == each.end_label == nodes.label
        }
        created = create_linked_nodes(lease, *nodes, links) if links else create_nodes(lease, *nodes)
        return nodes.label, created

    largest_first = sorted(graph.nodes, key=lambda nodes: -sum(map(len, nodes.columns.values())))
    with ThreadPoolExecutor(2) as pool:
        ids = dict(pool.map(write, largest_first))
    for type_name, start_label, starts, end_label, ends, columns in graph.relationships:
        if start_label != end_label:
            start_ids, end_ids = [ids[start_label][at] for at in starts], [ids[end_label][at] for at in ends]
            create_relationships(lease, type_name, start_ids, end_ids, columns)


def create_nodes(lease: Lease, label: str, columns: Columns) -> list[int]:
    """Return their internal ids, which is by far the fastest way to find them again."""
    return [node for batch in _batches(columns) for node in create_linked_nodes(lease, label, batch, {})]


def create_linked_nodes(
    lease: Lease, label: str, columns: Columns, links: Mapping[str, Columns]
) -> list[int]:
    """One batch of nodes with the relationships among them, which then need no lookups and no locks.

    `links` has the columns of each type. Their `start` and `end` are positions in `columns`.
    """
    statement = _Statement()
    properties = _properties(statement.unwind(columns), LABELS[label].properties)
    statement.add(f"CREATE (n:{label}:{MARKER} {{dump: $dump, {properties}}}) WITH collect(n) AS nodes")
    for type_name, link in links.items():
        statement.add("CALL (nodes) {")
        cells = statement.unwind(link)
        statement.add(f"WITH i, nodes[{cells.pop('start')}] AS a, nodes[{cells.pop('end')}] AS b")
        statement.add(f"{_create_relationship(type_name, cells)} }}")
    statement.add("RETURN [n IN nodes | id(n)] AS ids")
    return list(statement.run(lease)["ids"])


def create_relationships(
    lease: Lease, type_name: str, starts: Sequence[int], ends: Sequence[int], columns: Columns
) -> None:
    for batch in _batches({"start": starts, "end": ends, **columns}):
        statement = _Statement()
        cells = statement.unwind(batch)
        statement.add(
            f"MATCH (a) WHERE id(a) = {cells.pop('start')} MATCH (b) WHERE id(b) = {cells.pop('end')}"
        )
        statement.add(f"{_create_relationship(type_name, cells)} RETURN count(*) AS created")
        statement.run(lease)


class _Statement:
    """All columns travel in one parameter: Neo4j plans anew whenever a parameter's type or length differs."""

    def __init__(self) -> None:
        self._clauses: list[str] = []
        self._columns: list[list[Any]] = []

    def add(self, clause: str) -> None:
        self._clauses.append(clause)

    def unwind(self, columns: Columns) -> dict[str, str]:
        """Loop over their rows as `i`. Return the expression for each column's value."""
        first = len(self._columns)
        self._columns += map(list, columns.values())
        self.add(f"UNWIND range(0, size($columns[{first}]) - 1) AS i")
        return {name: f"$columns[{number}][i]" for number, name in enumerate(columns, first)}

    def run(self, lease: Lease) -> Row:
        lease.database.require_space()  # other programs may be filling the disk too
        (row,) = lease.write(" ".join(self._clauses), columns=self._columns)
        self._columns.clear()  # the driver keeps its parameters in a cycle, which is collected late
        return row


def _create_relationship(type_name: str, cells: dict[str, str]) -> str:
    return f"CREATE (a)-[:{type_name} {{{_properties(cells, RELATIONSHIPS[type_name].properties)}}}]->(b)"


def _properties(cells: dict[str, str], declared: dict[str, str]) -> str:
    assert cells.keys() <= declared.keys(), cells.keys() - declared.keys()
    return ", ".join(f"`{name}`: {cell}" for name, cell in cells.items())


def _batches(columns: Columns) -> Iterator[Columns]:
    for start in range(0, len(next(iter(columns.values()))), BATCH):
        yield {name: values[start : start + BATCH] for name, values in columns.items()}
