"""Refuses arguments that would get a wrong answer, or an empty one that looks like an answer."""

from collections.abc import Mapping
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import DumpError, NotFoundError, UsageError
from heapgraph.queries.catalog import Query

if TYPE_CHECKING:
    from heapgraph.database.connection import Database

Labels = Mapping[str, str]  # what to call each dump, by its name in the graph


class _Lookup(NamedTuple):
    cypher: str
    message: str
    hint: str


_LOOKUPS = {
    "address": _Lookup(
        "UNWIND $dumps AS dump MATCH (:Object {dump: dump, address: $value})",
        "The dump {dumps} has no object at {value}.",
        "An address belongs to one dump: name that dump after it.",
    ),
    "class": _Lookup(
        "MATCH (class:Class:_Heapgraph {name: $value}) WHERE class.dump IN $dumps",
        "The dump {dumps} has no instance of a class named {value}.",
        "`heapgraph query find-class -p class=PART` finds the full name.",
    ),
    "ancestor": _Lookup(
        "UNWIND $dumps AS dump MATCH (:Object {dump: dump, class: 'Class', label: $value})",
        "The dump {dumps} has no class named {value}.",
        "Give a class's full name, with its namespace. A module has no descendants.",
    ),
    "site": _Lookup(
        "MATCH (site:Location) WHERE site.dump IN $dumps AND site.id IS NOT NULL "
        "AND '/' + site.label ENDS WITH '/' + $value",
        "The dump {dumps} has no object from {value}.",
        "Write it as file:line. `heapgraph top --by site` lists sites.",
    ),
    "tag": _Lookup(
        "MATCH (dump:Dump:_Heapgraph) WHERE any(tag IN dump.tags WHERE tag STARTS WITH $value + '=')",
        "No dump has the tag {value}.",
        "Set tags with `heapgraph load --tag key=value`; `heapgraph dumps` lists them.",
    ),
    "tags": _Lookup(
        "MATCH (dump:Dump:_Heapgraph) WHERE all(tag IN $value WHERE tag IN dump.tags)",
        "No dump has all of the tags {value}.",
        "Write each as key=value; `heapgraph dumps` lists them.",
    ),
}
CHECKED_TYPES = frozenset(_LOOKUPS)
_OBJECT_LEVEL = ("address", "ancestor", "site")
_DUMPS = "UNWIND $dumps AS name MATCH (dump:Dump:_Heapgraph {name: name}) RETURN dump"


def check(
    database: "Database", query: Query, values: Mapping[str, Any], labels: Labels | None = None
) -> None:
    """A value that is None is not checked."""
    dumps = _values_of("dump", query, values)
    labels = labels or {name: name for name in dumps}
    if "identity" in query.needs:
        found = [row["dump"] for row in database.read(_DUMPS, {"dumps": dumps})]
        check_identity([DumpInfo.from_node({**dump, "name": labels[dump["name"]]}) for dump in found])
    for kind, lookup in _LOOKUPS.items():
        if (kind not in ("tag", "tags") and not dumps) or (
            kind in _OBJECT_LEVEL and "objects" not in query.needs
        ):
            continue
        for value in _values_of(kind, query, values):
            if not database.read(f"{lookup.cypher} RETURN 1 LIMIT 1", {"dumps": dumps, "value": value}):
                raise not_found(
                    kind, [labels[name] for name in dumps], ", ".join(value) if kind == "tags" else value
                )


def not_found(kind: str, dumps: list[str], value: str) -> NotFoundError:
    lookup = _LOOKUPS[kind]
    return NotFoundError(lookup.message.format(dumps=" or ".join(dumps), value=value), lookup.hint)


def _values_of(kind: str, query: Query, values: Mapping[str, Any]) -> list[str]:
    """A list of addresses is not looked up: it may be long, and some of it may be gone."""
    given = [(each.type, values[each.name]) for each in query.parameters if values[each.name] is not None]
    lists = [value for type_name, value in given if (kind, type_name) == ("dump", "dumps")]
    return [value for type_name, value in given if type_name == kind] + [*chain(*lists)]


def is_one_process(dumps: list[DumpInfo]) -> bool:
    """Whether the dumps are of one process, as far as their `Dump` nodes show."""
    return all(
        len({getattr(dump, key) for dump in dumps} - {None}) <= 1 for key in ("lineage", "pid", "runtime")
    )


def check_identity(dumps: list[DumpInfo]) -> None:
    """Refuse dumps across which no object can be followed."""
    way_out = "Compare totals instead, with `heapgraph diff --by class` or `--by path`."
    for dump in dumps:
        if not dump.stable_addresses:
            raise DumpError(
                f"In the dump {dump.name} an address does not identify an object: "
                f"{dump.runtime} gives it another in each dump.",
                way_out,
            )
    for before, after in pairwise(dumps):
        names = f"{before.name} and {after.name}"
        if not is_one_process([before, after]):
            raise DumpError(
                f"The dumps {names} come from different processes, so they share no object.", way_out
            )
        if is_later(before, after):
            raise UsageError(f"The dumps {names} are in the wrong order.", "Give the oldest first.")


def is_later(dump: DumpInfo, other: DumpInfo) -> bool:
    if dump.time and other.time:
        return dump.time > other.time
    if dump.max_generation is None or other.max_generation is None:
        return False
    return dump.max_generation > other.max_generation
