"""What `memory` returns, and `leaks` under the key `memory`."""

from dataclasses import dataclass, field
from typing import Literal

from heapgraph.common.frames import Stack

MemoryCause = Literal[
    "ruby objects", "native", "fragmentation", "empty slots", "jit", "stacks", "peak", "none", "unknown"
]
# What most likely ends a native leak.
NativeFix = Literal[
    "free", "close", "release objects", "fix extension", "upgrade gem", "upgrade ruby", "unknown"
]


@dataclass(frozen=True)
class LedgerLine:
    line: str  # lines that could not be told apart are joined by " + "
    bytes: list[int]  # one for each dump


@dataclass(frozen=True)
class MemoryFinding:
    """A line that grew, or that is large and could be smaller."""

    line: str
    cause: MemoryCause
    summary: str
    advice: str


@dataclass(frozen=True)
class PinningSite:
    """Survivors that lie alone on heap pages, which Ruby therefore cannot give back."""

    site: str  # file:line; a class's name for objects that were not traced
    objects: int
    bytes: int  # their share of the empty slots on those pages


@dataclass(frozen=True)
class NativeSite:
    """C code that keeps more and more memory, and the Ruby code that calls it."""

    gem: str | None  # the extension through which it was called
    library: str
    function: str | None  # the nearest to malloc that has a name; an earlier release's profile may have none
    offset: int  # of the call in the library, for addr2line
    line: str | None  # file:line, if the library has debug information
    bytes: list[int]  # live at each dump; estimated from samples
    blocks: list[int]  # in how many allocations
    method: str | None = None  # the Ruby method that the C code implements
    app_line: str | None = None  # the application's line that calls it
    stacks: list[Stack] = field(default_factory=list)  # of Ruby, with how many of the kept samples each made
    is_inferred: bool = False  # its memory rose, but the samples do not show that this line's blocks stay
    fix: NativeFix = "unknown"
    advice: str = ""


@dataclass(frozen=True)
class MemoryReport:
    cause: MemoryCause
    rss_bytes: list[int]  # one for each dump
    ledger: list[LedgerLine]  # adds up to `rss_bytes`
    private_bytes: list[int] | None  # the part of RSS that no other process shares
    findings: list[MemoryFinding]  # the first is about `cause`
    notes: list[str]  # what could not be measured
    dumps: list[str] = field(default_factory=list)  # oldest first; none for a running process
    pinned_by: list[PinningSite] = field(default_factory=list)  # if empty slots are a finding
    native_sites: list[NativeSite] = field(
        default_factory=list
    )  # from `hunt --native`; most recent growth first
