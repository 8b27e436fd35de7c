"""What `flamegraph` returns."""

from dataclasses import dataclass, field
from typing import Literal

from heapgraph.common.arguments import FlamegraphOf

FlamegraphUnit = Literal["bytes", "count"]


@dataclass(frozen=True)
class Frame:
    """One stack, with what lies at its very end. Frames never overlap."""

    stack: list[str]  # outermost first
    count: int
    bytes: int

    def weight(self, unit: FlamegraphUnit) -> int:
        return self.bytes if unit == "bytes" else self.count


@dataclass(frozen=True)
class RetainedFrame(Frame):
    address: str | None  # of the member that retains most
    summed: list[str] = field(default_factory=list)  # on "(other)": the names that have no frame of their own


@dataclass(frozen=True)
class AllocatedFrame(Frame):
    site: str
    method_id: str | None
    class_name: str


@dataclass(frozen=True)
class GrowthFrame(Frame):
    estimated: bool  # the earlier dump says only that the path was under its threshold


@dataclass(frozen=True)
class Flamegraph:
    dump: str
    of: FlamegraphOf
    unit: FlamegraphUnit
    total: int  # the sum of the frames' weights
    frames: list[Frame]  # heaviest first; every weight is positive
    since: str | None = None
    shrinkage: int = 0  # for growth: what other paths lost, so the net change is `total - shrinkage`
    untraced: int = 0  # for allocated: what has no site, and so no frame
