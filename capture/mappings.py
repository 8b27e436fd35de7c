"""Where a process's resident memory lies, as far as /proc/PID/smaps tells."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from heapgraph.common.errors import CaptureError

_HEADING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) (\S{4}) \S+ \S+ \d+ *(.*)$", re.MULTILINE)
_FIGURE = re.compile(r"^(\w+): +(\d+) kB$", re.MULTILINE)
# These three are as in the agent's memory/mappings.rb, which sorts a process's own mappings.
_ARENA_HEAP = 64 << 20
_MAX_GUARD_SIZE = 64 << 10
_MAX_STACK_SIZE = 16 << 20


class Resident(NamedTuple):
    """In bytes. The first five add up to RSS."""

    files: int = 0
    jit_code: int = 0
    arenas: int = 0  # of glibc's malloc
    stacks: int = 0
    other: int = 0
    private: int = 0
    swapped: int = 0


def resident(pid: int) -> Resident:
    try:
        _, *parts = _HEADING.split(Path(f"/proc/{pid}/smaps").read_bytes().decode(errors="replace"))
    except OSError as error:
        raise CaptureError(
            f"Cannot read the mappings of process {pid}: {error.strerror}.",
            "Run heapgraph as its user, or as root.",
        ) from None
    totals, guard_end = Counter[str](), None
    for start, end, access, name, details in zip(*(parts[at::5] for at in range(5)), strict=True):
        addresses = range(int(start, 16), int(end, 16))
        figures = {figure: int(kilobytes) << 10 for figure, kilobytes in _FIGURE.findall(details)}
        kind = _kind(addresses, access, name, " nr " in details, addresses.start == guard_end)
        totals[kind] += figures["Anonymous"]
        totals["files"] += figures["Rss"] - figures["Anonymous"]
        totals["private"] += figures["Private_Clean"] + figures["Private_Dirty"]
        totals["swapped"] += figures["Swap"]
        is_guard = access == "---p" and addresses.stop - addresses.start <= _MAX_GUARD_SIZE
        guard_end = addresses.stop if is_guard else None
    return Resident(**totals)


def _kind(addresses: range, access: str, name: str, is_unreserved: bool, is_guarded: bool) -> str:
    if name.startswith("/"):
        return "files"
    if "x" in access:
        return "jit_code"
    if name == "[heap]" or (addresses.start % _ARENA_HEAP == 0 and is_unreserved):
        return "arenas"
    is_stack = name == "[stack]" or (is_guarded and len(addresses) <= _MAX_STACK_SIZE)
    return "stacks" if is_stack else "other"
