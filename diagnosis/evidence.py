"""All that is known of one process. `verdict.judge` needs nothing else."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from heapgraph.common.survival import Survival
from heapgraph.common.timeline import Container, Timeline, Track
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
        for track in self.timeline.tracks.values():
            is_inside = not track.growths and any(path.key == track.key for path in growth.contents)
            if growth.name in track.growths or is_inside:
                return track
        return None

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
    first, previous = ({each[:2]: each.entries for each in censuses[at].containers} for at in (0, -2))
    return [
        each
        for each in censuses[-1].containers
        if each.address not in tracked
        # A census follows no GC, so a container that only a single census has may be garbage.
        and each.entries > previous.get(each[:2], each.entries) > first.get(each[:2], 0) + parameters.min_gain
    ]


def rss_gain(timeline: Timeline, since: float, parameters: Parameters) -> int:
    """What RSS has gained and kept, in multiples of the noise that are too many for chance; otherwise 0."""
    rss = [each.rss_bytes for each in timeline.readings if each.time >= since and each.rss_bytes]
    if len(rss) < parameters.min_readings:
        return 0
    edge = parameters.min_readings // 4
    gained = min(rss[-edge:]) - max(rss[:edge])
    return gained if gained >= parameters.notable_factor * parameters.ledger_noise(rss[0]) else 0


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
