"""The fast path: some of the library's queries, answered from a dump's tables without the server.

Each function gives the rows of the `.cypher` file of its name, and tests/queries/test_lookups.py holds it to that.
Nothing here may import numba, whose import alone takes longer than the answer.
"""

from collections.abc import Callable, Sequence

from heapgraph.common.rows import Row
from heapgraph.loader.analysis.identity import Snapshot
from heapgraph.loader.lookups import identity, neighbours, outline, walking
from heapgraph.loader.lookups.source import TableSource

__all__ = ["QUERIES", "TableSource", "answer"]

_OF_OUTLINE: dict[str, Callable[..., list[Row]]] = {
    "find-class": outline.find_class,
    "gem-costs": outline.gem_costs,
    "top-classes": outline.top_classes,
    "top-retainers": outline.top_retainers,
}
_OF_OBJECTS: dict[str, Callable[..., list[Row]]] = {
    "object": neighbours.one_object,
    "find-module": neighbours.find_module,
    "references": neighbours.references,
    "referrers": neighbours.referrers,
    "owner-path": neighbours.owner_path,
    "class-paths": neighbours.class_paths,
    "other-holders": neighbours.other_holders,
    "walk-starts": walking.starts,
    "walk-owners": walking.owners,
    "walk-referrers": walking.referrers,
}
_OF_SERIES: dict[str, Callable[[Sequence[Snapshot], Row], list[Row]]] = {
    "object-turnover": identity.turnover,
    "new-objects": identity.new_objects,
    "kept-objects": identity.kept_objects,
}
QUERIES = frozenset({*_OF_OUTLINE, *_OF_OBJECTS, *_OF_SERIES})


def answer(query: str, dumps: Sequence[TableSource], values: Row) -> list[Row]:
    """`values` are the query's parameters, bound, and without those that name dumps."""
    if query in _OF_SERIES:
        return _OF_SERIES[query]([Snapshot(dump.tables, dump.info) for dump in dumps], values)
    (dump,) = dumps
    if query in _OF_OUTLINE:
        return _OF_OUTLINE[query](dump, **values)
    return _OF_OBJECTS[query](dump.objects, **values)
