"""Tells from Neo4j's plan for some Cypher whether it can reach objects, however it is worded.

No relationship joins an outline to the objects, or one dump to another. So only the operators at which a plan
enters the graph matter, with the filters that narrow what they find.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from heapgraph.database.schema import LABELS, MARKER, RELATIONSHIPS

Plan = Mapping[str, Any]
Reach = Literal["no objects", "named dumps", "any dump"]

_OBJECT_LABELS = {name for name, label in LABELS.items() if label.level == "objects"}
_OBJECT_TYPES = {name for name, each in RELATIONSHIPS.items() if "Object" in each.ends}
_REACHING = {*_OBJECT_LABELS, *_OBJECT_TYPES, MARKER}
_ENTRY = re.compile("Scan|Seek|CountStore|Lookup|ProcedureCall")
_STEP = re.compile(r"Filter|CacheProperties|(\w*VarLength)?Expand\b|VarLengthExpand")
_NAMES = re.compile(r":([\w|&!]+)")
_HAS_LABEL = re.compile(r"\w+:(\w+)")
_VALUE = r"""(\$\w+|"[^"]*")"""
_NAMES_A_DUMP = re.compile(rf"(cache\[)?(\w+\.)?dump\]? (= {_VALUE}|IN (\$\w+|\[{_VALUE}(, {_VALUE})*\]))")


def reach_of(plan: Plan) -> Reach:
    """`named dumps` means that it finds objects only in dumps that its literals or parameters name."""
    found = set(_entries(plan, []))
    return "any dump" if "any dump" in found else "named dumps" if "named dumps" in found else "no objects"


def _entries(plan: Plan, filters: list[str]) -> Iterator[Reach]:
    operator, details = plan.get("operatorType", ""), plan.get("args", {}).get("Details", "")
    if _ENTRY.search(operator):
        yield _reach_of_entry(operator, details, filters)
    # Past any other operator, a filter may be about nodes that are not connected to those of the entry.
    own = details.split(" AND ") if operator.startswith("Filter") else []
    for child in plan.get("children", []):
        yield from _entries(child, filters + own if _STEP.match(operator) else [])


def _reach_of_entry(operator: str, details: str, filters: list[str]) -> Reach:
    if operator.startswith("ProcedureCall"):  # a plug-in's procedure can run any query
        return "no objects" if details.startswith(("db.", "dbms.", "tx.")) else "any dump"
    pattern, _, predicates = details.partition(" WHERE ")
    conditions = [*filters, *predicates.partition(", cache[")[0].split(" AND ")]
    labels = {match[1] for each in conditions if (match := _HAS_LABEL.fullmatch(each))}
    names = {name for found in _NAMES.findall(pattern) for name in re.split("[|&]", found) if "!" not in name}
    if "Intersection" in operator:
        labels |= names
    is_known = names and not re.search("ById|ByElementId|Dynamic", operator)
    if (is_known and not names & _REACHING) or labels & (LABELS.keys() - _OBJECT_LABELS):
        return "no objects"
    return "named dumps" if any(map(_NAMES_A_DUMP.fullmatch, conditions)) else "any dump"
