"""Checks that dumps are a series: distinct, of one process, and oldest first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import UsageError
from heapgraph.queries.checks import is_one_process

_ORDER_FACTS = {"time": "the times in their sidecars", "max_generation": "their GC generations"}


@dataclass(frozen=True)
class Series:
    dumps: list[StoredDump]
    warnings: list[str]
    is_one_process: bool  # as far as the files show
    is_order_known: bool  # the dumps show it, or the user has numbered them and given them in that order
    other_orders: list[list[StoredDump]]  # that their names or their files' times suggest


def as_series(given: Sequence[StoredDump]) -> Series:
    """Only what is inside the dumps overrules the given order, and the change is reported."""
    dumps = list(given)
    check_distinct(dumps)
    if not is_one_process([dump.info for dump in dumps]):
        warning = (
            "These dumps come from different processes, so a difference between them need not be growth."
        )
        return Series(dumps, [warning], is_one_process=False, is_order_known=False, other_orders=[])

    for fact, reason in _ORDER_FACTS.items():
        values = [getattr(dump.info, fact) for dump in dumps]
        if None not in values and len(set(values)) == len(values):
            ordered = [dumps[values.index(value)] for value in sorted(values)]
            warning = f"The dumps were out of order. Going by {reason}, they are {names_of(ordered)}."
            return Series(
                ordered, [warning] if ordered != dumps else [], True, is_order_known=True, other_orders=[]
            )

    by_number = sorted(dumps, key=_name_parts)
    is_numbered = len({tuple(_name_parts(dump)[::2]) for dump in dumps}) == 1
    if is_numbered and by_number == dumps:
        return Series(dumps, [], is_one_process=True, is_order_known=True, other_orders=[])
    hints = {"the numbers in their names": by_number} if is_numbered else {}
    if all(dump.info.modified_at for dump in dumps):
        hints["the times of their files"] = sorted(dumps, key=lambda dump: dump.info.modified_at or "")
    others = {reason: order for reason, order in hints.items() if order != dumps}
    warnings = [
        f"The dumps were taken as given, but may be out of order. Going by {reason}, they are {names_of(order)}."
        for reason, order in others.items()
    ]
    return Series(dumps, warnings[:1], True, is_order_known=False, other_orders=[*others.values()])


def check_distinct(dumps: Sequence[StoredDump]) -> None:
    for first, second in combinations(dumps, 2):
        if first.name == second.name:
            raise UsageError(
                f"The dumps {first.label} and {second.label} have the same content."
                if first.label != second.label
                else f"Two of these have the same content: both are the dump {first.label}.",
                "Give dumps that were taken at different times.",
            )


def names_of(dumps: Sequence[StoredDump]) -> str:
    return ", ".join(dump.label for dump in dumps)


def _name_parts(dump: StoredDump) -> list[str | int]:
    """Text and numbers in turn."""
    parts = re.split(r"([0-9]+)", str(dump.file or dump.label))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
