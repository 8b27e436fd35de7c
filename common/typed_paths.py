"""Reads a path back from the text that `notation` and the answers write."""

import re
from typing import NamedTuple

from heapgraph.common.errors import UsageError
from heapgraph.common.notation import ANY_ELEMENT, ARROW, QUOTED, split_path

_MAX_STEPS = 2000
_ANY_ARROW = re.compile(rf"({QUOTED})|\s*(?:->|→)\s*")
_REPEAT = re.compile(r"\((.+)\) ×(\d{1,9})", re.DOTALL)
_GAP = re.compile(r"\([\d,]+ more steps\)|…")
# What answers write after a path: "of 1,648" or ", 20 of them", and perhaps a note and an address.
_AMOUNT = re.compile(
    r"""(?: of (?P<length>\d[\d,]{0,20})|,? +\d[\d,]* (?P<several>of them))(?:[ ,;][^"\]→]*)?$"""
)


class TypedPath(NamedTuple):
    steps: list[str]
    length: int | None  # of the last object
    is_group: bool  # whether the path says that it stands for several objects


def parse_path(text: str) -> TypedPath:
    path = _ANY_ARROW.sub(lambda match: match[1] or ARROW, text.strip().removeprefix("::"))
    amount = _AMOUNT.search(path)
    steps = _unfolded(path[: amount.start()] if amount else path)
    if any(map(_GAP.fullmatch, steps)):
        raise UsageError("This path leaves out some of its steps.", "Give the object's address instead.")
    length = int(amount["length"].replace(",", "")) if amount and amount["length"] else None
    is_group = ANY_ELEMENT in re.sub(QUOTED, "", path) or bool(amount and amount["several"])
    return TypedPath(steps, length, is_group)


def _unfolded(path: str) -> list[str]:
    steps: list[str] = []
    for step in split_path(path):
        repeat = _REPEAT.fullmatch(step)
        cycle, count = (split_path(repeat[1]), int(repeat[2])) if repeat else ([step], 1)
        if not 0 < len(steps) + len(cycle) * count <= _MAX_STEPS:
            raise UsageError(f"A path has 1 to {_MAX_STEPS:,} steps.", "Give the object's address instead.")
        steps += cycle * count
    return steps
