"""The usual causes of a peak, told by its kind, its classes and the calls in its stacks."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from heapgraph.common.frames import file_of, is_own, own_place, place_of
from heapgraph.common.rises import WeightedStack
from heapgraph.diagnosis.peak_report import PeakClass, PeakKind, PeakRemedy


class _Cause(NamedTuple):
    name: str
    kind: PeakKind
    remedy: str
    calls: str = ""  # a pattern for the frames from the application's line inwards
    class_name: str = ""  # the largest class
    max_objects: int | None = None


_READING = r":in (\w+[#.])?(read|binread|readpartial|read_nonblock|sysread|readlines|pread)$"
# The first that fits is taken.
_CAUSES = (
    _Cause(
        "all-records",
        "live",
        "Load the records in batches, with find_each or in_batches, and only the columns that are needed.",
        calls=r"/active_record/(relation|querying|result|persistence|connection_adapters)|/sequel/dataset",
    ),
    _Cause(
        "whole-file-read",
        "live",
        "Read it piece by piece, with each_line or read(size, buffer), or copy it with IO.copy_stream.",
        calls=_READING,
    ),
    _Cause(
        "whole-file-built",
        "live",
        "Do not build the whole text in one String. Write each part to the file or the response as it is made.",
        class_name="String",
        max_objects=100,
    ),
    _Cause("all-at-once", "live", "Work through the rows in batches, and write each batch out."),
    _Cause(
        "no-buffer",
        "garbage",
        "Each read makes a new String. Pass one buffer to all of them, as in io.read(size, buffer).",
        calls=_READING,
    ),
    _Cause(
        "large-garbage",
        "garbage",
        "Change a large String or Array in place, with << or gsub!, and `clear` it as soon as it has been used.",
    ),
    _Cause(
        "not-closed",
        "native",
        "Close or free each object as soon as it has been used, in an `ensure` or by its block form. "
        "The collector does not know of its memory, and so comes late.",
    ),
)


def remedy_for(kind: PeakKind, classes: Sequence[PeakClass], stacks: Sequence[WeightedStack]) -> PeakRemedy:
    frames = _called(stacks[0].frames) if stacks else []
    cause = next(
        each
        for each in _CAUSES
        if each.kind == kind
        and (not each.calls or any(re.search(each.calls, frame) for frame in frames))
        and (not each.class_name or _leads(classes, each))
    )
    return PeakRemedy(cause.remedy, cause.name)


def _called(frames: list[str]) -> list[str]:
    """What the application's line calls. A method in C has its caller's file and line."""
    line = own_place(frames)
    outer = (at for at, frame in enumerate(frames) if is_own(file_of(frame)) and place_of(frame) != line)
    return frames[: next(outer, len(frames))]


def _leads(classes: Sequence[PeakClass], cause: _Cause) -> bool:
    first = classes[0] if classes else None
    return bool(
        first
        and first.class_name == cause.class_name
        and first.objects <= (cause.max_objects or first.objects)
    )
