"""What every way into a running process offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from heapgraph.capture.files import Redact
from heapgraph.common.errors import CaptureError
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.progress import Progress

_GC_STAT = {
    "live_slots": "heap_live_slots",
    "free_slots": "heap_free_slots",
    "gc_runs": "count",
    "major_gc_runs": "major_gc_count",
}


@dataclass(frozen=True)
class Stats:
    """A process's memory at one moment. A figure is None where its source does not give it."""

    rss_bytes: int | None
    live_slots: int | None
    free_slots: int | None
    gc_runs: int | None
    major_gc_runs: int | None
    gc_milliseconds: int | None
    tracing: bool
    lost_frames: int = 0


def gc_figures(gc_stat: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of `Stats` that come from Ruby's `GC.stat`."""
    return {field: gc_stat[key] if type(gc_stat.get(key)) is int else None for field, key in _GC_STAT.items()}


class NoAgentError(CaptureError):
    """The process has loaded nothing through which it could be reached."""


class DeclinedError(CaptureError):
    """The agent did not do what was asked, because that could have harmed the application."""


class DumpDeclinedError(DeclinedError):
    """A dump was not taken, or was ended early, because it could have harmed the application."""


class LiveProcess(ABC):
    """A connection to a running process. Close it, or use it in a `with` block."""

    suffix: ClassVar[str]  # of its dump files

    def __init__(self, pid: int, via: str, progress: Progress) -> None:
        self.pid = pid
        self.via = via
        self.progress = progress
        self.redact: Redact | None = None  # if set, no dump may reach a named file with its values

    @abstractmethod
    def dump(self, path: Path, *, gc: bool = True, fork: bool = True) -> None:
        """Write a whole dump to `path`, or nothing."""

    def start_reporting(self) -> None:  # noqa: B027 (most sources report without being told)
        """Do what it takes for `stats` and `class_counts` to have figures."""

    @abstractmethod
    def stats(self) -> Stats: ...

    def memory_figures(self, *, fork: bool = True) -> MemoryFigures | None:
        """What `process_memory` makes its ledger of. None where the source cannot give it."""
        return None

    @abstractmethod
    def class_counts(self) -> dict[str, int]:
        """Count live objects by class."""

    @abstractmethod
    def collect_garbage(self) -> None: ...

    @abstractmethod
    def trace_allocations(self, on: bool) -> None:
        """Start or stop recording where objects are made."""

    def trace_while_connected(self) -> None:
        """Start recording. Where it can, the process stops by itself once this connection is gone."""
        self.trace_allocations(True)

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Redaction:
    """Keeps a process's values out of what is saved and shown. This one keeps nothing out."""

    def command(self, command_line: str) -> str:
        return command_line

    def protect(self, process: LiveProcess) -> None:
        """From now on, its dumps are saved without their values."""
