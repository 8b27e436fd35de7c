"""The one classifier of a series: counts in dumps, sizes read in the process, or a line of the ledger.

It compares a later stretch with an earlier one. Work is the axis where it is known, so a lull in traffic is no end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import Literal, NamedTuple

from heapgraph.diagnosis.parameters import Parameters, is_most

# `open` is growth of which the series cannot tell more.
Shape = Literal["steady", "slowing", "started", "level", "open"]


class Series(NamedTuple):
    values: Sequence[int]
    work: Sequence[int] | None = None  # the objects allocated by each point
    times: Sequence[float] | None = None


class Tolerance(NamedTuple):
    """What a source's figures do by chance."""

    noise: float  # a gain of up to this much is no growth
    steady_pace: float


@dataclass(frozen=True)
class Trend:
    shape: Shape
    pace: float | None = None  # the later gain as a share of the earlier, for equal work
    has_fallen: bool = False
    bursts: int = 0  # if it is steady only in that it grows again and again
    has_plateau: bool = False  # it rose, and has been flat for the last stretch


def classify(series: Series, tolerance: Tolerance, parameters: Parameters) -> Trend:
    if len(series.values) >= parameters.min_readings and series.work and series.work[-1] > series.work[0]:
        return _by_quarters(series.values, series.work, tolerance, parameters)
    return _by_intervals(series, tolerance, parameters)


def latest_span(points: int) -> int:
    """How many intervals count as the latest. The first of a longer series is left to warm-up."""
    return max((points - 2) // 2, 1)


def differences(values: Sequence[int]) -> list[int]:
    return [after - before for before, after in pairwise(values)]


def _by_intervals(series: Series, tolerance: Tolerance, parameters: Parameters) -> Trend:
    values, steps = series.values, differences(series.values)
    span = latest_span(len(values))
    recent = len(values) - 1 - span
    start, noise = recent - span, span * tolerance.noise
    later = values[-1] - values[recent]
    earlier = values[recent] - values[start] if start >= 0 else 0
    pace = later / (earlier * _expected_ratio(series, start, recent, parameters)) if earlier > noise else None
    # A single pause is no end for a series that has paused and gone on before.
    has_resumed = any(before <= tolerance.noise < after for before, after in pairwise(steps[1:]))
    if later <= noise or (steps[-1] <= tolerance.noise and not has_resumed):
        return Trend("level", pace)
    if len(steps) == 1:
        return Trend("open")
    if pace is None:
        return Trend("started")
    # Steps that each shrink a little add up to levelling off, too.
    is_fading = len(steps) > 2 and not series.work and all(a > b for a, b in pairwise(steps))
    if pace < tolerance.steady_pace or (is_fading and steps[-1] < tolerance.steady_pace * steps[1]):
        return Trend("slowing", pace)
    return Trend("steady", pace)


def _expected_ratio(series: Series, start: int, recent: int, parameters: Parameters) -> float:
    """How much more a steady leak gains in the latest intervals than in those before.

    Less work explains less growth. More work may be of another kind, so it counts only as far as it took longer.
    """
    longer = 1.0
    if (times := series.times) and times[recent] > times[start]:
        ratio = (times[-1] - times[recent]) / (times[recent] - times[start])
        longer = ratio if ratio >= parameters.uneven_factor else 1.0
    if (work := series.work) and work[recent] > work[start]:
        return min(max(work[-1] - work[recent], 1) / (work[recent] - work[start]), longer)
    return longer


def _by_quarters(
    values: Sequence[int], work: Sequence[int], tolerance: Tolerance, parameters: Parameters
) -> Trend:
    done = [(each - work[0]) / (work[-1] - work[0]) for each in work]
    quarters = _quarters(values, done)
    highs = [values[0], *(max(map(max, quarters[:count])) for count in range(1, 5))]
    lows = [min(quarter) for quarter in quarters]
    earlier, later = highs[2] - highs[0], highs[4] - highs[2]
    has_fallen = min(differences(values)) < 0
    # A holder that is pruned now and then can leak under its peaks.
    is_floor_rising = has_fallen and _is_rising(lows) and lows[3] - lows[1] > tolerance.noise
    has_faded = later <= parameters.fading_pace * earlier and later <= parameters.faded_share * highs[4]
    if has_faded and not is_floor_rising:
        return Trend("level", has_fallen=has_fallen)
    if earlier + later <= tolerance.noise:
        return Trend("open", has_fallen=has_fallen)
    # Means, because a size that swings reaches its first peak early, and that is no gain.
    means = [fmean(quarter) for quarter in quarters]
    first_rise, last_rise = means[1] - means[0], means[3] - means[2]
    pace = last_rise / first_rise if first_rise > 0 else None
    keeps_pace = last_rise >= tolerance.steady_pace * first_rise
    if keeps_pace and _is_rising(highs) and _is_rising(lows):
        return Trend("steady", pace, has_fallen)
    if bursts := _recurring_bursts(values, done, tolerance, parameters):
        return Trend("steady", pace, has_fallen, bursts)
    # Between steady and slowing lies as wide a margin again, since a wrong `slowing` excuses a leak.
    is_slowing = last_rise < tolerance.steady_pace**2 * first_rise and later < tolerance.steady_pace * earlier
    tail = [value for value, share in zip(values, done, strict=True) if share >= 1 - parameters.pause_share]
    usual_gain = parameters.pause_share * (earlier + later)
    has_plateau = len(tail) > 1 and max(tail) - min(tail) <= parameters.fading_pace * usual_gain
    return Trend("slowing" if is_slowing else "open", pace, has_fallen, has_plateau=has_plateau)


def _recurring_bursts(
    values: Sequence[int], done: Sequence[float], tolerance: Tolerance, parameters: Parameters
) -> int:
    """How often a series that never falls has climbed between pauses. 0 unless it keeps doing so, by like amounts."""
    if min(differences(values)) < 0:
        return 0
    gains: list[int] = []
    pauses: list[float] = []
    last_rise = None
    for step, share in zip(differences(values), done[1:], strict=True):
        if not step:
            continue
        if last_rise is None or share - last_rise >= parameters.pause_share:
            gains.append(0)
            pauses.append(share - (last_rise or 0))
        gains[-1] += step
        last_rise = share
    if last_rise is None or len(gains) < parameters.min_bursts:
        return 0
    is_overdue = 1 - last_rise > parameters.uneven_factor * max(pauses[1:])
    # The latest burst may still be under way, so the one before it may stand in.
    keeps_size = is_most(max(gains[-2:]), gains[0]) and median(gains) > tolerance.noise
    return len(gains) if keeps_size and not is_overdue else 0


def _quarters(values: Sequence[int], done: Sequence[float]) -> list[list[int]]:
    """The values in each quarter of the work. A quarter without a reading has the value before it."""
    quarters: list[list[int]] = [[], [], [], []]
    for value, share in zip(values, done, strict=True):
        quarters[sum(share > bound for bound in (0.25, 0.5, 0.75))].append(value)
    for before, quarter in pairwise(quarters):
        if not quarter:
            quarter.append(before[-1])
    return quarters


def _is_rising(values: Sequence[int]) -> bool:
    return all(before < after for before, after in pairwise(values))
