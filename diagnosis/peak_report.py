"""What an answer says of a peak."""

from dataclasses import dataclass, field
from typing import Literal

from heapgraph.common.rises import WeightedStack

# It was all in use at once; dead, and not yet collected; or outside Ruby's objects.
PeakKind = Literal["live", "garbage", "native"]


@dataclass(frozen=True)
class PeakClass:
    """With a native peak, `bytes` is only what Ruby knows of these dead objects."""

    class_name: str
    objects: int
    bytes: int


@dataclass(frozen=True)
class PeakRemedy:
    summary: str
    known: str  # the name of the usual cause


@dataclass(frozen=True)
class Peak:
    """The largest of the rises that the same work made at the same line."""

    rss_bytes: int
    rise_bytes: int
    time: str  # of its top, in ISO 8601
    name: str | None  # of the request or job; None outside any, or if no single one stands out
    app_line: str | None
    stacks: list[WeightedStack]  # largest first
    kind: PeakKind
    classes: list[PeakClass]  # what the memory was, largest first; empty without a dump
    remedy: PeakRemedy
    seconds: float  # that it took to rise
    times: list[str] = field(default_factory=list)  # of all its repeats
    holder: str | None = None  # of a live peak
    dump: str | None = None  # the name of the dump near its top. Without one, `kind` is an estimate
    dump_rise_bytes: int | None = None  # how far it had risen by that dump
    is_line_exact: bool = True  # otherwise the thread waited there, and took the memory there or just before
    is_fatal: bool = False  # the process was killed on the way up
    is_large: bool = False  # large enough for a headline


@dataclass(frozen=True)
class FedBy:
    name: str
    share: float  # of the sampled additions that stayed


@dataclass(frozen=True)
class RssSeries:
    """RSS over time, thinned to the highest reading of each step."""

    start: str  # in ISO 8601
    seconds: list[float]
    rss_bytes: list[int]
