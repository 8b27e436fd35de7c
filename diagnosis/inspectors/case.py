"""One growth with its evidence, and the measures that several inspectors share."""

from dataclasses import replace
from functools import cached_property

from heapgraph.common.survival import Survival
from heapgraph.common.timeline import RECORDING
from heapgraph.diagnosis.evidence import DUMPS_FOR_A_VERDICT, ProcessEvidence
from heapgraph.diagnosis.growth.detection import Growth
from heapgraph.diagnosis.growth.observations import gain
from heapgraph.diagnosis.parameters import Parameters
from heapgraph.diagnosis.trend import Series, Tolerance, Trend, classify, differences


class Case:
    def __init__(self, evidence: ProcessEvidence, growth: Growth, parameters: Parameters) -> None:
        self.evidence, self.seen, self.parameters = evidence, evidence.heap, parameters
        self.survival = evidence.survivals.get(growth.name)
        self.growth = _across_paths(growth, self.survival)
        self.track = evidence.track_of(growth)

    @cached_property
    def measure(self) -> list[int]:
        """Steps that differ by one object may only be rounding, as with buckets that fill. Then bytes tell more."""
        growth, steps = self.growth, differences(self.growth.amounts)
        is_rounding = len(steps) > 1 and steps[-1] > 0 and steps[-2] - steps[-1] == 1
        return growth.used_bytes if is_rounding and growth.grows_by == "number" else growth.amounts

    @cached_property
    def trend(self) -> Trend:
        """In the dumps."""
        series = Series(self.measure, self.seen.work, self.seen.times)
        return classify(series, Tolerance(0, self.parameters.steady_pace), self.parameters)

    @cached_property
    def live_trend(self) -> Trend | None:
        """In the running process. None until the holders have been read for long enough."""
        track, parameters = self.track, self.parameters
        if not track or len(track.sizes) < parameters.min_readings or self.tracked_rounds < 1:
            return None
        tolerance = Tolerance(self._live_noise, parameters.steady_pace)
        return classify(Series(track.sizes, track.work), tolerance, parameters)

    @property
    def tracked_rounds(self) -> float:
        """The work during which the holders were read, where 1 is just enough to tell a trend."""
        if not self.track or not self.track.work:
            return 0
        if (
            self.evidence.timeline.source == RECORDING and self.seen.work
        ):  # its censuses cover the time of its dumps
            return DUMPS_FOR_A_VERDICT * gain(self.track.work) / max(gain(self.seen.work), 1)
        work = [each.work for each in self.evidence.timeline.dumps[:DUMPS_FOR_A_VERDICT]] or self.seen.work
        needed = self.parameters.work_factor * (work[-1] - work[0]) if work else 0
        return (self.track.work[-1] - self.track.work[0]) / max(needed, 1)

    @property
    def _live_noise(self) -> float:
        """A few entries are enough if each is as large as the noise of the whole heap."""
        growth = self.growth
        entry_bytes = growth.used_bytes[-1] / max(growth.amounts[-1], 1)
        return 0 if entry_bytes >= self.plain_bytes else self.parameters.min_gain - 1

    @property
    def plain_bytes(self) -> float:
        """A gain that would show in the process's memory."""
        parameters = self.parameters
        return max(parameters.heap_noise(self.seen.dumps[-1].used_bytes), parameters.ledger_noise_bytes)

    @property
    def earlier(self) -> int:
        """The dump with which the intervals before the latest begin."""
        return self.seen.recent - self.seen.span

    @cached_property
    def matters(self) -> bool:
        """Whether it is large enough to be weighed. A single holder with a steady rate has a lower threshold."""
        pace, parameters = self.trend.pace, self.parameters
        if pace is None or pace < parameters.steady_pace:
            return self.weight(self.seen.recent, -1) >= 1
        has_lead = self.growth.gainers.lead is not None
        is_faint = has_lead and self._heap_shares(self.earlier, -1) >= parameters.faint_share
        return is_faint or self.weight(self.earlier, -1) >= 1

    def weight(self, start: int, end: int) -> float:
        """The gain between two dumps, where 1 is just enough to show a trend."""
        objects = self.growth.in_objects(self.growth.amounts[end] - self.growth.amounts[start])
        return max(objects / self.parameters.many_objects, self._heap_shares(start, end))

    def net_objects(self, since: int) -> float:
        """Growth in size counts as objects of the path's mean size."""
        growth, entry = self.growth, self.growth.entry
        mean_size = max(entry.own_bytes[-1] / max(entry.counts[-1], 1), 1)
        return gain(growth.amounts, since) / (1 if growth.grows_by == "number" else mean_size)

    def _heap_shares(self, start: int, end: int) -> float:
        gained = self.growth.used_bytes[end] - self.growth.used_bytes[start]
        return gained / (self.parameters.heap_share * self.seen.dumps[-1].used_bytes)


def _across_paths(growth: Growth, survival: Survival | None) -> Growth:
    """Count the objects that the same holder had while it lay on another owner path."""
    if not survival or growth.amounts is not growth.entry.counts:
        return growth
    amounts = [*map(max, growth.amounts, survival.on_path)]
    if amounts == growth.amounts:
        return growth
    each = growth.used_bytes[-1] / amounts[-1]
    sizes = zip(growth.used_bytes, amounts, growth.amounts, strict=True)
    return replace(
        growth, amounts=amounts, used_bytes=[size + round((new - old) * each) for size, new, old in sizes]
    )
