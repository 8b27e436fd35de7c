"""Objects are written to Neo4j on demand. This makes sure that a user's own Cypher sees them, or says where not."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from heapgraph.api.store import Store
from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import NotFoundError, QueryError
from heapgraph.queries.reach import reach_of

_MAX_LISTED = 8
# A comment or a quoted name may hold an apostrophe.
_STRING = re.compile(r"""//.*|/\*[\s\S]*?\*/|`[^`]*`|'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_PREFIX = re.compile(r"^\s*(PROFILE|EXPLAIN)\b", re.IGNORECASE)


def cover_query(store: Store, cypher: str, parameters: Mapping[str, Any]) -> list[str]:
    """Write the objects of the dumps that it names, or else of the last one. Return the warnings about the rest."""
    try:
        reach = reach_of(store.database.plan(_PREFIX.sub("", cypher), parameters))
    except QueryError:  # the query itself will report it, with the right positions
        return []
    if reach == "no objects":
        return []
    named = named_dumps(store, cypher, parameters)
    if reach == "any dump" or not named:
        return cover_dumps(store, named)
    for dump in named:
        store.add_objects(dump)
    return []


def cover_dumps(store: Store, chosen: Iterable[DumpInfo]) -> list[str]:
    """Write the objects of these dumps, or else of the last one. Return the warnings about the rest."""
    for dump in list(chosen) or _last(store):
        store.add_objects(dump)
    names = [dump.name for dump in store.dumps() if not dump.has_objects]
    if not names:
        return []
    listed = ", ".join(names[-_MAX_LISTED:]) + (
        f" and {len(names) - _MAX_LISTED} more" if names[_MAX_LISTED:] else ""
    )
    warning = (
        f"Cypher sees no objects of {listed}: Neo4j has only the outline of each. "
        f"To add a dump's objects, run: heapgraph load {shlex.quote(names[-1])}"
    )
    store.progress.warn(warning)
    return [warning]


def named_dumps(store: Store, cypher: str, parameters: Mapping[str, Any]) -> list[DumpInfo]:
    """Those whose names are among its strings."""
    literals = {re.sub(r"\\(.)", r"\1", "".join(match)) for match in _STRING.findall(cypher)}
    words = {*literals, *_strings(parameters)}
    return [dump for dump in store.dumps() if dump.name in words]


def _last(store: Store) -> list[DumpInfo]:
    with suppress(NotFoundError):
        dump = store.info(store.last_loaded())
        return [dump] if store.tables(dump) else []
    return []


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(each)
