"""All that is known of one process. `verdict.judge` needs nothing else."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from heapgraph.common.survival import Survival
from heapgraph.common.timeline import RECORDING, Container, Timeline, Track
from heapgraph.diagnosis.growth.detection import Growth
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.memory.causes import ProcessMemory
from heapgraph.diagnosis.parameters import Parameters
from heapgraph.diagnosis.peaks import PeakHeap
from heapgraph.diagnosis.reasons import NoIdentity

DUMPS_FOR_A_VERDICT = 3


class AccumulationPoint(NamedTuple):
    """A place where memory has accumulated, which is all that a single dump shows."""

    grows_by: Literal["number", "size"]
    is_arriving: bool


class Intake(NamedTuple):
    """What a holder took in between two dumps."""

    seconds: float
    held: int  # in the second dump
    kept: int  # of those, how many the first dump had too

    @property
    def rate(self) -> float:
        """Too low if nothing was kept: then entries came and went unseen."""
        return (self.held - self.kept) / self.seconds


@dataclass(frozen=True)
class ProcessEvidence:
    heap: Observations
    survivals: Mapping[str, Survival] = field(
        default_factory=dict
    )  # by the name of a growth; any may be missing
    no_identity: NoIdentity | None = None
    # By the name of a growth: between the first close pair of a hunt's dumps, and between the last.
    intakes: Mapping[str, tuple[Intake, Intake]] = field(default_factory=dict)
    accumulation_points: Mapping[str, AccumulationPoint] = field(
        default_factory=dict
    )  # with one dump, by the key of their owner path
    memory: ProcessMemory | None = None
    timeline: Timeline = field(default_factory=Timeline)  # empty for plain dumps
    peak_heaps: Mapping[int, PeakHeap] = field(default_factory=dict)  # by the id of a rise
    leaking_order: str | None = None  # the dumps' names in another possible order, in which they show a leak

    def track_of(self, growth: Growth) -> Track | None:
        """A track from a `.followed` file names only its suspect, which is one of the growth's paths."""
        if self.timeline.source == RECORDING:
            return self._recorded_track(growth)
        for track in self.timeline.tracks.values():
            is_inside = not track.growths and any(path.key == track.key for path in growth.contents)
            if growth.name in track.growths or is_inside:
                return track
        return None

    def _recorded_track(self, growth: Growth) -> Track | None:
        """The agent knew only addresses. The last dump puts names to them, and the censuses give their sizes."""
        addresses = [int(holder.address, 16) for holder in growth.holders if holder.address]
        tracks = (
            each for each in self.timeline.tracks.values() if not set(each.addresses).isdisjoint(addresses)
        )
        track = max(tracks, key=lambda each: bool(each.stacks), default=Track("", addresses=addresses))
        points = self._sizes.get(track.addresses[0], []) if track.addresses and len(addresses) == 1 else []
        if not points:
            return track if track.key else None
        times, work, sizes = map(list, zip(*points, strict=True))
        return replace(track, is_whole=True, times=times, work=work, sizes=sizes)

    @cached_property
    def _sizes(self) -> dict[int, list[tuple[float, int, int]]]:
        """Since the first dump, by address. A series with a gap may have fallen there unseen, so it is left out."""
        first, last = (self.heap.times[0], self.heap.times[-1]) if self.heap.times else (0, 0)
        censuses = [each for each in self.timeline.censuses if each.time >= first]
        found: dict[int, dict[int, int]] = {}
        for at, census in enumerate(censuses):
            for container in census.containers:
                found.setdefault(container.address, {})[at] = container.entries
        at_last_dump = sum(each.time <= last for each in censuses) - 1
        return {
            address: [(censuses[at].time, censuses[at].work, size) for at, size in sizes.items()]
            for address, sizes in found.items()
            if max(sizes) - min(sizes) + 1 == len(sizes) and min(sizes) <= at_last_dump <= max(sizes)
        }

    @property
    def seconds(self) -> float | None:
        """How long the evidence spans."""
        times = self.heap.times
        spans = [self.timeline.seconds, times[-1] - times[0] if times else 0]
        return max(spans) or None


def dumps_to_weigh(work: Sequence[int]) -> list[int]:
    """Which of a hunt's dumps, given the work done by each. Gains compare best over like amounts of work."""
    if len(work) <= DUMPS_FOR_A_VERDICT:
        return list(range(len(work)))
    middle = (work[0] + work[-1]) / 2
    return [0, min(range(1, len(work) - 1), key=lambda at: abs(work[at] - middle)), len(work) - 1]


def growing_containers(timeline: Timeline, since: float, parameters: Parameters) -> list[Container]:
    """Large containers that are not tracked, and have kept a clear gain."""
    censuses = [census for census in timeline.censuses if census.time >= since]
    if len(censuses) < DUMPS_FOR_A_VERDICT:
        return []
    tracked = {address for track in timeline.tracks.values() for address in track.addresses}
    # A recording's last dump may be a day old, and a cache that follows the traffic has been as large before.
    highs: Counter[int] = Counter()
    for census in timeline.censuses[: -len(censuses)] if timeline.source == RECORDING else []:
        highs |= Counter({each.address: each.entries for each in census.containers})
    first, previous = ({each[:2]: each.entries for each in censuses[at].containers} for at in (0, -2))
    return [
        each
        for each in censuses[-1].containers
        if (timeline.source == RECORDING or each.address not in tracked)
        and each.entries > parameters.uneven_factor * highs[each.address]
        # A census follows no GC, so a container that only a single census has may be garbage.
        and each.entries > previous.get(each[:2], each.entries) > first.get(each[:2], 0) + parameters.min_gain
    ]


def rss_gain(timeline: Timeline, since: float, parameters: Parameters) -> int:
    """What RSS has gained and kept, in multiples of the noise that are too many for chance; otherwise 0."""
    rss, usual = [each.rss_bytes for each in timeline.readings if each.time >= since and each.rss_bytes], 0
    if timeline.source == RECORDING:  # its last dump may be a day old
        rss = _rss_without_rises(timeline, since)
        usual = max((each.rss_bytes or 0 for each in timeline.readings if each.time < since), default=0)
    if len(rss) < parameters.min_readings:
        return 0
    edge = parameters.min_readings // 4
    gained = min(rss[-edge:]) - max(*rss[:edge], usual)
    return gained if gained >= parameters.notable_factor * parameters.ledger_noise(rss[0]) else 0


def _rss_without_rises(timeline: Timeline, since: float) -> list[int]:
    """What a rise adds is told with the peaks."""
    spans = [
        (rise.time - rise.seconds, rise.time if rise.is_over else math.inf)
        for rise in timeline.rises.values()
    ]
    readings = [
        (each.time, each.rss_bytes) for each in timeline.readings if each.time >= since and each.rss_bytes
    ]
    series = [rss for _, rss in readings[:1]]
    excused = 0
    for (before, earlier), (after, rss) in pairwise(readings):
        is_in_a_rise = any(start <= after and before <= end for start, end in spans)
        # Only a rise is excused, and only for as long as RSS keeps it.
        excused = max(excused + (rss - earlier if is_in_a_rise else min(rss - earlier, 0)), 0)
        series.append(rss - excused)
    return series


def busy_times(timeline: Timeline, since: float, parameters: Parameters) -> list[float]:
    """The readings before which there was traffic. Dumps and the ledger make the agent allocate, which is none."""
    own = sorted([each.time for each in timeline.dumps] + [each.time for each in timeline.ledgers])
    readings = timeline.readings[bisect_left(timeline.readings, since, key=lambda each: each.time) :]
    return [
        after.time
        for before, after in pairwise(readings)
        if after.work - before.work > parameters.idle_objects * (1 + after.time - before.time)
        and bisect_left(own, before.time) == bisect_right(own, after.time)
    ]


def traffic_since(evidence: ProcessEvidence, dump: int, parameters: Parameters) -> int:
    """The objects allocated from that dump to the last, less what an idle process would have."""
    work, times = evidence.heap.work, evidence.heap.times
    if not work:
        return 0
    readings = [
        each for each in evidence.timeline.readings if times and times[dump] <= each.time <= times[-1]
    ]
    seconds = times[-1] - times[dump] if times else 0
    return max(round(work[-1] - work[dump] - parameters.idle_objects * (seconds + len(readings))), 0)
