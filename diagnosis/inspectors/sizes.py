"""What the sizes that were read in the running process say of one growth. They show whether it ends."""

from bisect import bisect_left
from typing import Any

from heapgraph.common.timeline import Track
from heapgraph.diagnosis.evidence import Intake
from heapgraph.diagnosis.growth.observations import gain
from heapgraph.diagnosis.growth.warm_up import lazy_name
from heapgraph.diagnosis.inspectors import dumps
from heapgraph.diagnosis.inspectors.case import Case
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.reasons import Reason


def follows_traffic(case: Case) -> Reason | None:
    """A sliding window grows as its intake does. A queue that falls behind grows under an even intake."""
    survival = case.survival
    if not (survival and gain(case.growth.amounts) > 0 and _only_comes_and_goes(case)):
        return None
    if survival.still_held[0] >= case.parameters.kept_share * survival.held[0]:
        return None
    if intakes := _exact_intakes(case):
        early, late = intakes
        size, traffic = late.held / early.held, late.rate / early.rate
    elif case.track and _is_rising(case):
        size, traffic = _size_factor(case.track), _work_rate_factor(case.track)
    else:
        return None
    is_explained = size > 1 and is_most(traffic - 1, size - 1)
    return Reason("follows traffic", size=size, traffic=traffic) if is_explained else None


def bounded(case: Case) -> Reason | None:
    """A cache that evicts by size or age removes nothing until it is full, and until then looks like a leak."""
    track = case.track
    if not track or not (_is_rising(case) or (case.live_trend is None and dumps.is_steady(case))):
        return None
    if _releases(case):
        return None
    may_evict = Reason("may evict", line=track.evictions[0], **_course(track)) if track.evictions else None
    return dumps.stated_limit(case) or may_evict


def rising(case: Case) -> Reason | None:
    track, trend = case.track, case.live_trend
    if not (track and trend and _is_rising(case)):
        return None
    if _only_comes_and_goes(case):
        has_multiplied = _size_factor(track) >= case.parameters.backlog_factor
        # An intake that is known here has not risen with the size, or `follows_traffic` would have spoken.
        is_backlog = not track.evictions and (has_multiplied or _exact_intakes(case) is not None)
        return Reason("backlog" if is_backlog else "rose with turnover", **_course(track))
    if track.removals or _releases(case):
        return Reason(
            "rose despite removals", lines=track.removals, releases=_releases(case), **_course(track)
        )
    if trend.bursts:
        return Reason("rose in bursts", bursts=trend.bursts, **_course(track))
    return Reason("rose live", is_searched=track.removals is not None, **_course(track))


def paused(case: Case) -> Reason | None:
    """Rows that an import rejects arrive for a while, then rest. A memo slows down before it stops."""
    track, parameters = case.track, case.parameters
    if not (track and track.sizes and track.trend in ("steady", "started")) or lazy_name(case.growth):
        return None
    if _releases(case) or track.evictions or _is_at_limit(case) or track.sizes[-1] < max(track.sizes):
        return None
    if case.trend.shape != "level" and not _is_level(case) and not _has_plateau(case):
        return None
    times = case.seen.times or track.times
    last_rise = track.times[track.sizes.index(track.sizes[-1])]
    rest = track.times[-1] - last_rise
    if track.trend == "started":
        # It may be a job that runs once an hour, so no rest within a hunt is long enough.
        is_open = gain(case.growth.used_bytes) >= case.plain_bytes
    else:
        is_open = rest < parameters.rest_factor * (last_rise - times[0]) and _stopped_abruptly(case, track)
    return Reason("paused", rest=rest, **_course(track)) if is_open else None


def level(case: Case) -> Reason | None:
    track, trend = case.track, case.live_trend
    if not (track and trend and _measures_the_growth(case, track)):
        return None
    if trend.shape == "level" and trend.has_fallen:
        return Reason("moves in a range", low=min(track.sizes), high=max(track.sizes), **_course(track))
    if trend.shape == "level":
        return Reason("levelled off", **_course(track))
    if trend.has_plateau and (_releases(case) or track.evictions or _is_at_limit(case)):
        return Reason("filled up", **_course(track))
    return None


def slowed(case: Case) -> Reason | None:
    track, trend = case.track, case.live_trend
    is_slowing = track and trend and trend.shape == "slowing" and _measures_the_growth(case, track)
    is_suspect = case.trend.shape != "level" and case.matters and not dumps.turnover(case)
    return Reason("slowed live", **_course(track)) if track and is_slowing and is_suspect else None


def _only_comes_and_goes(case: Case) -> bool:
    return bool(dumps.turnover(case)) and not (dumps.some_stay(case) or dumps.larger_copies(case))


def _is_rising(case: Case) -> bool:
    """To overrule dumps that saw no steady growth, the readings must span twice as much work."""
    is_steady = case.live_trend is not None and case.live_trend.shape == "steady"
    return is_steady and (case.tracked_rounds >= 2 or dumps.is_steady(case))


def _is_level(case: Case) -> bool:
    return case.live_trend is not None and case.live_trend.shape == "level"


def _has_plateau(case: Case) -> bool:
    return case.live_trend is not None and case.live_trend.has_plateau


def _stopped_abruptly(case: Case, track: Track) -> bool:
    """Whether the last half of its growth took no longer than a steady pace would need, give or take."""
    last = track.sizes.index(track.sizes[-1])
    half = bisect_left(track.sizes, (track.sizes[0] + track.sizes[-1]) / 2, hi=last)
    first_half, second_half = track.work[half] - track.work[0], track.work[last] - track.work[half]
    is_brief = last < case.parameters.min_readings // 2
    return is_brief or second_half <= case.parameters.uneven_factor * first_half


def _releases(case: Case) -> bool:
    """Whether entries were seen to leave. A stale slot on a stack may account for a single one."""
    has_fallen = case.live_trend is not None and case.live_trend.has_fallen
    survival = case.survival if case.growth.grows_by == "number" else None
    if not survival or case.growth.is_one_object:
        return has_fallen
    return has_fallen or sum(survival.releases) > max(1, case.parameters.faded_share * sum(survival.arrivals))


def _is_at_limit(case: Case) -> bool:
    limit = dumps.stated_limit(case)
    return bool(limit and case.track and limit.figures["value"] == case.track.sizes[-1])


def _measures_the_growth(case: Case, track: Track) -> bool:
    """Sizes clear a suspect only if they are of all its holders, and moved when its count in the dumps did."""
    times = case.seen.times
    if not track.is_whole or not times or case.trend.shape == "level" or not case.matters:
        return track.is_whole
    start = times[case.seen.recent]
    during = [size for time, size in zip(track.times, track.sizes, strict=True) if start <= time <= times[-1]]
    is_covered = track.times[0] <= start
    return not is_covered or len(set(during)) != 1 or bool(dumps.turnover(case))


def _exact_intakes(case: Case) -> tuple[Intake, Intake] | None:
    """Arrivals in the first and last intervals. They are exact only if some entries outlast the interval."""
    survival, times = case.survival, case.seen.times
    intakes = case.evidence.intakes.get(case.growth.name)
    if not intakes and survival and len(survival.held) > 2:
        lengths = (times[1] - times[0], times[-1] - times[-2]) if times else (1, 1)
        first, last = (
            Intake(max(lengths[at], 1e-3), survival.held[to], survival.kept[to])
            for at, to in ((0, 1), (1, -1))
        )
        intakes = first, last
    return intakes if intakes and all(0 < each.kept < each.held for each in intakes) else None


def _size_factor(track: Track) -> float:
    return track.sizes[-1] / max(track.sizes[0], 1)


def _work_rate_factor(track: Track) -> float:
    """The allocations a second in the last quarter of the readings, over those in the first."""
    quarter = len(track.times) // 4
    early, late = (
        (track.work[end] - track.work[start]) / max(track.times[end] - track.times[start], 1e-3)
        for start, end in ((0, quarter), (-1 - quarter, -1))
    )
    return late / max(early, 1)


def _course(track: Track) -> dict[str, Any]:
    sizes, times = track.sizes or [0], track.times or [0]
    return {
        "first": sizes[0],
        "last": sizes[-1],
        "readings": len(track.sizes),
        "seconds": times[-1] - times[0],
    }
