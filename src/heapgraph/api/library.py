"""What the query library holds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from heapgraph.api.graph import DumpReference, Graph
from heapgraph.common.rows import Rows
from heapgraph.queries import catalog
from heapgraph.queries.parameters import inline


def describe_queries(name: str | None = None) -> Rows:
    """Each query's header, or that of one."""
    return Rows(
        [
            {
                "name": query.name,
                "topic": query.topic,
                "question": query.question,
                "parameters": [asdict(parameter) for parameter in query.parameters],
                "needs": sorted(query.needs),
                "returns": list(query.returns),
                "caveats": list(query.caveats),
            }
            for query in ([catalog.find(name)] if name else catalog.all_queries())
        ]
    )


def query_source(graph: Graph, name: str, dumps: Sequence[DumpReference], given: Mapping[str, Any]) -> str:
    """The query with its header, and with the values written in."""
    query = catalog.find(name)
    if dumps or given:
        return f"{query.header}\n{graph.query_text(name, *dumps, **given)}"
    defaults = {parameter.name: parameter.default for parameter in query.parameters if not parameter.required}
    return f"{query.header}\n{inline(query.cypher, defaults)}"
