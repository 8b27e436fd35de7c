"""Finds the application's own line in recorded stacks. A frame is `file:line:in method`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from heapgraph.common.origins import APPLICATION, gem_of

_PLACE = re.compile(r".*?:-?\d+(?=:in )", re.DOTALL)
# Code from a string has only a label. A server's launcher ends its main thread's stack, and is never to blame.
_NOT_TO_BLAME = re.compile(r"^\((eval|erb)\b|(^|/)s?bin/[^/.]+$")


@dataclass(frozen=True)
class Stack:
    """A call stack that added to a holder."""

    objects: int  # how many of the sampled additions it made, of those that were still held at the end
    frames: list[str]  # "file:line:in method", innermost first


def app_line(stacks: Sequence[Stack]) -> str | None:
    """The innermost line of the application's, in the stacks that added most."""
    lines: Counter[str | None] = Counter()
    for stack in stacks:
        lines[own_line(stack)] += stack.objects
    return lines.most_common(1)[0][0] if lines else None


def own_line(stack: Stack) -> str | None:
    return own_place(stack.frames)


def own_place(frames: Sequence[str]) -> str | None:
    return next((place_of(frame) for frame in frames if is_own(file_of(frame))), None)


def method_of(frame: str) -> str:
    return frame.removeprefix(f"{place_of(frame)}:in ")


def place_of(frame: str) -> str:
    """As `file:line`."""
    found = _PLACE.match(frame)
    return found[0] if found else frame


def file_of(frame: str) -> str:
    return place_of(frame).rpartition(":")[0]


def is_own(file: str) -> bool:
    return bool(file) and gem_of(file) == APPLICATION and not _NOT_TO_BLAME.search(file)
