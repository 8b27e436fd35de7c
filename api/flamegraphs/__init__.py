"""A heap as weighted stacks: by what retains it, by where it was allocated, or by where it grew."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from heapgraph.api.flamegraphs.frames import (
    AllocatedFrame,
    Flamegraph,
    FlamegraphUnit,
    Frame,
    RetainedFrame,
)
from heapgraph.api.flamegraphs.growth import changes
from heapgraph.api.flamegraphs.peaks import of_stacks
from heapgraph.api.series import as_series
from heapgraph.api.stored import StoredDump
from heapgraph.common.arguments import FlamegraphOf, flamegraph_kind
from heapgraph.common.errors import UsageError

__all__ = ["Flamegraph", "FlamegraphOf", "FlamegraphUnit", "Frame", "flamegraph"]


def flamegraph(
    dump: StoredDump,
    of: FlamegraphOf | None = None,
    *,
    since: StoredDump | None = None,
    unit: FlamegraphUnit = "bytes",
) -> Flamegraph:
    """`of` is `growth` if `since` is given, and otherwise `retained`."""
    kind = flamegraph_kind(of, since is not None)
    if unit not in get_args(FlamegraphUnit):
        raise UsageError(f"There is no unit {unit}.", "Choose bytes or count.")
    if since is not None:
        return _growth(since, dump, unit)
    if kind == "allocated":
        return _allocated(dump, unit)
    if kind == "stacks":
        return _stacks(dump, unit)
    if kind == "peak":
        return _peak(dump, unit)
    frames = (
        RetainedFrame(row["stack"], row["objects"], row["bytes"], row["address"], row["summed"])
        for row in dump.query("retained-stacks")
    )
    return Flamegraph(dump.label, "retained", unit, *_weighed(frames, unit))


def _allocated(dump: StoredDump, unit: FlamegraphUnit) -> Flamegraph:
    total, frames = _weighed(
        (
            AllocatedFrame(
                [step for step in (row["site"], row["method"], row["class"]) if step is not None],
                *(row["objects"], row["bytes"], row["site"], row["method"], row["class"]),
            )
            for row in dump.query("allocated-stacks")
        ),
        unit,
    )
    whole = dump.info.bytes if unit == "bytes" else dump.info.objects
    return Flamegraph(dump.label, "allocated", unit, total, frames, untraced=whole - total)


def _stacks(dump: StoredDump, unit: FlamegraphUnit) -> Flamegraph:
    if not (rows := dump.query("surviving-stacks")):
        raise UsageError(
            f"No stacks were recorded beside {dump.label}.", "Give the last dump of a `heapgraph hunt`."
        )
    frames = (
        Frame([*row["frames"][::-1], row["path"] or "(holder)"], row["objects"], row["estimated_bytes"])
        for row in rows
    )
    return Flamegraph(dump.label, "stacks", unit, *_weighed(frames, unit))


def _peak(dump: StoredDump, unit: FlamegraphUnit) -> Flamegraph:
    """Of the rise at which the dump was taken, or else of the largest."""
    if unit != "bytes":
        raise UsageError("A peak's stacks are weighed in bytes.", "Leave out --unit.")
    if not (rises := dump.query("rises")):
        raise UsageError(
            f"No rise of RSS was recorded beside {dump.label}.", "Give a dump of a `heapgraph hunt`."
        )
    own = (each for each in rises if each["dump_file"] == Path(dump.info.source).name)
    rise = next(own, rises[0])["rise"]
    rows = (row for row in dump.query("rise-stacks") if row["rise"] == rise)
    return of_stacks(dump.label, ((row["name"], row["bytes"], row["frames"]) for row in rows))


def _growth(since: StoredDump, dump: StoredDump, unit: FlamegraphUnit) -> Flamegraph:
    series = as_series([since, dump])
    for warning in series.warnings:
        dump.store.progress.warn(warning)
    earlier, later = series.dumps
    frames = changes(earlier, later)
    shrinkage = -sum(min(frame.weight(unit), 0) for frame in frames)
    return Flamegraph(later.label, "growth", unit, *_weighed(frames, unit), earlier.label, shrinkage)


def _weighed(frames: Iterable[Frame], unit: FlamegraphUnit) -> tuple[int, list[Frame]]:
    kept = [frame for frame in frames if frame.weight(unit) > 0]
    kept.sort(key=lambda frame: (-frame.weight(unit), frame.stack))
    return sum(frame.weight(unit) for frame in kept), kept
