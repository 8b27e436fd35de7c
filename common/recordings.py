"""A process in a recording, as a reader finds it. docs/reference/formats.md has the layout."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heapgraph.common.errors import DumpError
from heapgraph.common.timeline import RECORDING, NewerFormatError, Timeline, decode

# Only these are ever opened, whatever a time line or a far side names.
DUMP_NAME = re.compile(r"(peak-)?\d{1,9}\.json(\.gz)?")
MAX_PROCESSES = 5000
MAX_TIMELINE_BYTES = 16 << 20  # the agent keeps to half a megabyte


@dataclass(frozen=True)
class Recorded:
    folder: Path  # as answers show it
    timeline: Timeline
    dumps: frozenset[str]  # the names of those that are there
    fetch: Callable[[str], Path]  # a dump's file on this machine, with its sidecar beside it
    is_alive: bool | None  # None where the system cannot tell
    is_original: bool  # the folder that the process wrote, and no copy
    is_same_boot: bool  # it is read on the machine that it ran on, which has not been restarted since
    seen_at: float  # when it was read or, for a copy, when that was made at the latest


def recorded_timeline(text: bytes, shown: Path) -> Timeline | None:
    """None if it is no recording's, or has lost its start."""
    if len(text) > MAX_TIMELINE_BYTES:
        raise DumpError(
            f"{shown} has over {MAX_TIMELINE_BYTES >> 20} MiB, which is more than the agent ever writes.",
            "Move its folder out of the recording.",
        )
    try:
        found = decode(text.splitlines())
    except NewerFormatError:
        raise DumpError(f"{shown} comes from a newer agent.", "Upgrade heapgraph.") from None
    return next((each for each in found if each.source == RECORDING), None)


def check_size(processes: int, shown: Path) -> None:
    if processes > MAX_PROCESSES:
        raise DumpError(
            f"{shown} has over {MAX_PROCESSES:,} processes, the limit for a recording.",
            "Give some of the folders in it. Their names begin with the day.",
        )
