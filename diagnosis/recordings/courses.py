"""How a process's RSS went, which lets a few processes with dumps stand for the many without."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.evidence import DUMPS_FOR_A_VERDICT, dumps_to_weigh
from heapgraph.diagnosis.parameters import Parameters, is_most


class Course(NamedTuple):
    """From the end of warm-up to the end, or to the rise that the process died in."""

    work: int
    first_bytes: int
    last_bytes: int

    @property
    def gained(self) -> int:
        return self.last_bytes - self.first_bytes

    @property
    def rate(self) -> float:
        return self.gained / max(self.work, 1)


def course_of(timeline: Timeline, parameters: Parameters) -> Course:
    """A rise that makes up most of its life is its course."""
    readings = [each for each in timeline.readings if each.rss_bytes]
    for rise in timeline.rises.values():
        if not rise.is_over and not is_most(rise.seconds, timeline.seconds):
            readings = [each for each in readings if each.time <= rise.time - rise.seconds]
    if not readings:
        return Course(0, 0, 0)
    first, last = readings[0].work, readings[-1].work
    warm = first + parameters.recorded_warm_up_share * (last - first)
    later = readings[bisect_left(readings, warm, key=lambda each: each.work) :]
    # The lowest RSS from then on, so that a peak is no growth.
    lowest, at_end = (min(each.rss_bytes or 0 for each in part) for part in (later, later[-3:]))
    return Course(last - later[0].work, lowest, at_end)


def grows_alike(course: Course, leaking: Course, parameters: Parameters) -> bool:
    return would_show(course, leaking, parameters) and is_most(course.rate, leaking.rate)


def would_show(course: Course, leaking: Course, parameters: Parameters) -> bool:
    """Whether it has worked enough for that leak to show in its RSS."""
    return leaking.rate * course.work >= parameters.notable_factor * parameters.ledger_noise(
        course.first_bytes
    )


def stays_below(course: Course, bytes_: int, parameters: Parameters) -> bool:
    return course.last_bytes <= (1 + parameters.sibling_share) * bytes_ + parameters.ledger_noise_bytes


def series_to_weigh(work: Sequence[int], parameters: Parameters) -> list[int]:
    """Which of a process's dumps. Its first are close together, and show warm-up more than a slow leak."""
    early = [
        at
        for at, done in enumerate(work[: 1 - DUMPS_FOR_A_VERDICT])
        if done <= parameters.early_dump_share * work[-1]
    ]
    start = max(early, default=0)
    return [start + at for at in dumps_to_weigh(work[start:])]
