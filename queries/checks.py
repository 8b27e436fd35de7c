"""Refuses the arguments for which a query would give a wrong answer, or an empty one that looks like an answer."""

from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from heapgraph.errors import DumpError, NotFoundError, UsageError
from heapgraph.queries.catalog import Query

if TYPE_CHECKING:
    from heapgraph.database.connection import Database

_OBJECT = "MATCH (found:Object {address: $value}) WHERE found.dump IN $dumps RETURN 1 LIMIT 1"
_CLASS = "MATCH (found:Class:_Heapgraph {name: $value}) WHERE found.dump IN $dumps RETURN 1 LIMIT 1"
_DUMPS = "UNWIND $dumps AS name MATCH (dump:Dump:_Heapgraph {name: name}) RETURN dump"


def check(database: "Database", query: Query, values: Mapping[str, Any]) -> None:
    given = [(parameter.type, values[parameter.name]) for parameter in query.parameters]
    dumps = [value for kind, value in given if kind == "dump" and value]
    if not dumps or "objects" not in query.needs:
        return
    if "identity" in query.needs:
        _check_identity([row["dump"] for row in database.read(_DUMPS, {"dumps": dumps})])
    for kind, value in given:
        if value is None:
            continue
        arguments = {"dumps": dumps, "value": value}
        if kind == "address" and not database.read(_OBJECT, arguments):
            raise NotFoundError(
                f"The dump {' or '.join(dumps)} has no object at {value}.",
                "An address belongs to one dump: name that dump after it.",
            )
        if kind == "class" and not database.read(_CLASS, arguments):
            raise NotFoundError(
                f"The dump {' or '.join(dumps)} has no instance of a class named {value}.",
                "`heapgraph query find-class -p class=PART` finds the full name.",
            )


def _check_identity(dumps: list[Mapping[str, Any]]) -> None:
    way_out = "Compare totals instead, with `heapgraph diff --by class` or `--by path`."
    for dump in dumps:
        if not dump["stable_addresses"]:
            raise DumpError(
                f"In the dump {dump['name']} an address does not identify an object: "
                f"{dump['runtime']} gives it another in each dump.",
                way_out,
            )
    for before, after in pairwise(dumps):
        names = f"{before['name']} and {after['name']}"
        known = {key: (before[key], after[key]) for key in before.keys() & after.keys()}
        if any(len(set(known.get(key, ()))) > 1 for key in ("lineage", "pid", "runtime")):
            raise DumpError(
                f"The dumps {names} come from different processes, so they share no object.", way_out
            )
        earlier, later = known.get("time") or known.get("max_generation") or (0, 0)
        if earlier > later:
            raise UsageError(f"The dumps {names} are in the wrong order.", "Give the oldest first.")
