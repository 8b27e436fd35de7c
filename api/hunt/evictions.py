"""Tells a cache's eviction from other code that removes entries, such as `reset!` or `unsubscribe`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

from heapgraph.capture import processes

# An eviction depends on how many entries there are, or on an entry's age.
_BY_SIZE = r"\b(size|length|count|bytesize)\s*(>|>=|==)\s*(?!0\b)[\w@]|[\w)]\s+(<|<=)\s+[\w@.:]*\b(size|length|count)\b"
_BY_AGE = (
    r"(?i:expir|evict|stale|cutoff|\bttl\b|_ttl\b|\bmax_age\b|\.ago\b)|[<>]=?.*\bnow\b|\bnow\b.*\s[<>]=?\s"
)
_CONDITION = re.compile(f"{_BY_SIZE}|{_BY_AGE}")
_COMMENT = re.compile(r"(^|\s)#\s.*")
_LINES_BEFORE = 3  # the `if` or `while` around the removal
_METHOD_START = re.compile(r"\s*def\s")


def evictions_among(removals: Sequence[str], pid: int) -> list[str]:
    """Going by their source text. None is found where the files cannot be read, as on another machine."""
    return [removal for removal in removals if any(map(_CONDITION.search, _lines_up_to(removal, pid)))]


def _lines_up_to(place: str, pid: int) -> list[str]:
    """The line, and those just before it in the same method."""
    file, _, number = place.rpartition(":")
    lines: list[str] = []
    with suppress(OSError, ValueError, psutil.Error):
        absolute = Path(file) if Path(file).is_absolute() else Path(psutil.Process(pid).cwd(), file)
        path = processes.root_of(pid) / absolute.relative_to("/")
        if path.is_file():
            with path.open(errors="replace") as source:
                lines = [*islice(source, max(int(number) - 1 - _LINES_BEFORE, 0), int(number))]
    start = max((at for at, line in enumerate(lines) if _METHOD_START.match(line)), default=0)
    return [_COMMENT.sub("", line) for line in lines[start:]]
