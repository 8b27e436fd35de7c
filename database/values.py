"""The driver's values as plain Python, ready for JSON."""

from typing import Any

from neo4j import graph

from heapgraph.common.rows import Node, Path, Relationship
from heapgraph.database.schema import MARKER


def plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, graph.Node):
        return Node(value.element_id, sorted(value.labels - {MARKER}), plain(dict(value)))
    if isinstance(value, graph.Relationship):
        start, end = (node.element_id if node is not None else "" for node in value.nodes)
        return Relationship(value.type, start, end, plain(dict(value)))
    if isinstance(value, graph.Path):
        return Path(plain(value.nodes), plain(value.relationships))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "iso_format"):
        return value.iso_format()
    if isinstance(value, list | tuple | bytes):
        return [plain(item) for item in value]
    return str(value)
