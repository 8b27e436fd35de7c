"""The model: from one growth and its evidence to a trend, or to a cause for setting it aside."""

from dataclasses import dataclass, replace
from itertools import pairwise

from heapgraph.common.survival import Survival
from heapgraph.diagnosis.growth.finding import Growth
from heapgraph.diagnosis.growth.model import Model, is_most
from heapgraph.diagnosis.growth.observations import Observations, gain, steps_of
from heapgraph.diagnosis.growth.warm_up import lazy_name
from heapgraph.diagnosis.report import Cause, Trend

_DUMP_TEXT = ('{"type":"ROOT"', '{"address":"0x')


@dataclass(frozen=True)
class Finding:
    """It has either a trend or a cause."""

    growth: Growth
    survival: Survival | None
    reason: str
    trend: Trend | None = None
    cause: Cause | None = None
    pace: float | None = None
    limit: str | None = None

    @property
    def has_lasting_holders(self) -> bool:
        """A holder that is replaced by a longer copy looks new, but its new objects lie beside older ones."""
        survival = self.survival if self.growth.grows_by == "number" else None
        is_added_to = survival is not None and is_most(survival.appended, survival.arrivals[-1])
        return self.growth.gainers.are_lasting or is_added_to


def weigh(seen: Observations, growth: Growth, survival: Survival | None, model: Model) -> Finding:
    """Without a `survival`, only counts are known, and little is cleared for its turnover."""
    growth = _across_paths(growth, survival)
    found = Finding(growth, survival, "", pace=_pace(seen, _measure(growth)))
    if _has_stopped(seen, growth.amounts):
        return replace(found, cause="stopped", reason="it did not grow in the last interval")
    if not matters(seen, growth, model):
        return replace(found, cause="slight", reason="too little to show a trend")
    if growth.grows_by == "size" and any(sample.startswith(_DUMP_TEXT) for sample in growth.entry.samples):
        return replace(
            found, cause="side effect", reason="it is the text of an earlier dump, not yet collected"
        )
    if bound := _hard_limit(growth, survival):
        return replace(found, cause="limit", reason=bound)

    trend, reason = _shape(seen, growth, found.pace, model)
    found = replace(found, reason=reason)
    if _changes_hands(seen, growth, survival, trend):
        return replace(
            found, cause="changed hands", reason="these objects existed before, under another holder"
        )
    steps = steps_of(growth.amounts)
    if trend == "steady" and len(seen.dumps) >= model.long_series and min(steps) > 0:
        return replace(found, trend=trend, reason=f"it rose in all {len(steps)} intervals, and {reason}")
    if turnover := _turnover(seen, growth, survival, model):
        if trend == "steady" and survival and _keeps_some_for_good(growth, survival, model):
            return replace(found, trend="grew", reason="most objects come and go, but some stay each time")
        if _gets_larger_copies(growth, model) and not (survival and survival.is_rewritten):
            return replace(
                found, trend="grew", reason="its objects are replaced, but by larger ones each time"
            )
        return replace(found, cause="turnover", reason=turnover)
    if trend == "steady":
        return _doubted(found)
    if lazy := lazy_name(growth):
        return replace(found, cause="warm-up", reason=lazy)
    return replace(found, trend=trend)


def _doubted(found: Finding) -> Finding:
    """Steady growth is a leak, unless something speaks of an end to it."""
    growth, survival = found.growth, found.survival
    lazy, is_filling = lazy_name(growth), _fills_each_once(growth, survival)
    is_even = len(set(steps_of(growth.amounts))) == 1
    if lazy and (is_filling or growth.grows_by == "size"):
        return replace(found, cause="warm-up", reason=lazy)
    if lazy and not is_even:
        return replace(found, trend="grew", reason=f"{lazy}, though {found.reason}")
    if growth.entry.class_name == "(method)" and survival and survival.generations == 1 and not is_even:
        return replace(found, trend="grew", reason="these methods were defined in one burst, as on first use")
    if limit := _stated_limit(growth, survival):
        return replace(found, trend="grew", reason=f"{found.reason}, but {limit} may bound it", limit=limit)
    if is_filling:
        return replace(found, trend="grew", reason="each holder was filled once, so it may end when all are")
    return replace(found, trend="steady")


def matters(seen: Observations, growth: Growth, model: Model) -> bool:
    """Whether it is large enough to be weighed. Less will do for one holder that keeps its pace."""
    pace = _pace(seen, _measure(growth))
    if pace is None or pace < model.steady_pace:
        return weight(seen, growth, seen.recent, -1, model) >= 1
    earlier = seen.recent - seen.span
    is_faint = (
        growth.gainers.lead is not None
        and _heap_shares(seen, growth, earlier, -1, model) >= model.faint_share
    )
    return is_faint or weight(seen, growth, earlier, -1, model) >= 1


def weight(seen: Observations, growth: Growth, start: int, end: int, model: Model) -> float:
    """The gain between two dumps, where 1 is just enough to show a trend."""
    objects = growth.in_objects(growth.amounts[end] - growth.amounts[start])
    return max(objects / model.many_objects, _heap_shares(seen, growth, start, end, model))


def _heap_shares(seen: Observations, growth: Growth, start: int, end: int, model: Model) -> float:
    return (growth.used_bytes[end] - growth.used_bytes[start]) / (
        model.heap_share * seen.dumps[-1].used_bytes
    )


def work_between(seen: Observations) -> list[int] | None:
    """The objects that the process allocated in each interval."""
    totals = [dump.allocated_objects for dump in seen.dumps if dump.allocated_objects is not None]
    return steps_of(totals) if len(totals) == len(seen.dumps) else None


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


def _measure(growth: Growth) -> list[int]:
    """Steps that differ by one object may only be rounding, as with buckets that fill. Then bytes tell more."""
    steps = steps_of(growth.amounts)
    is_rounding = len(steps) > 1 and steps[-1] > 0 and steps[-2] - steps[-1] == 1
    return growth.used_bytes if is_rounding and growth.grows_by == "number" else growth.amounts


def _pace(seen: Observations, amounts: list[int]) -> float | None:
    """The gain of the latest intervals as a share of that of as many before them; None if that was none."""
    start = seen.recent - seen.span
    if start < 0 or amounts[seen.recent] <= amounts[start]:
        return None
    expected: float = amounts[seen.recent] - amounts[start]
    if (work := work_between(seen)) and (earlier := sum(work[start : seen.recent])) > 0:
        # Less work explains less growth. More work is not held against it: it may be of another kind.
        expected *= min(max(sum(work[seen.recent :]), 1) / earlier, 1)
    return gain(amounts, seen.recent) / expected


def _has_stopped(seen: Observations, amounts: list[int]) -> bool:
    """One pause is no end for something that has paused and gone on before."""
    steps = steps_of(amounts)
    has_resumed = any(before <= 0 < after for before, after in pairwise(steps[1:]))
    return gain(amounts, seen.recent) <= 0 or (steps[-1] <= 0 and not has_resumed)


def _shape(seen: Observations, growth: Growth, pace: float | None, model: Model) -> tuple[Trend, str]:
    amounts, earlier = _measure(growth), seen.recent - seen.span
    steps = steps_of(amounts)
    if len(steps) == 1:
        return "grew", "one interval cannot tell a leak from warm-up"
    if pace is None:
        return "started", "it began to grow only lately"
    # Steps that each shrink a little add up to levelling off, too.
    is_fading = len(steps) > 2 and all(a > b for a, b in pairwise(steps)) and not work_between(seen)
    if pace < model.steady_pace or (is_fading and steps[-1] < model.steady_pace * steps[1]):
        return "slowing", "its gain is shrinking"
    if weight(seen, growth, earlier, -1, model) < 1:
        return "grew", "its gain keeps its pace, but is too small to be sure of"
    # Each of the two spans must bear its half of the proof.
    if 2 * weight(seen, growth, earlier, seen.recent, model) < 1:
        return "started", "it began to grow only lately"
    if amounts[-1] < max(amounts):
        return "grew", "it is rising, but has been larger before"
    kept_up = gain(amounts, seen.recent) / (amounts[seen.recent] - amounts[earlier])
    if kept_up < model.steady_pace:
        return "steady", "its gain fell only as much as the process's work did"
    if round(kept_up, 2) < 1:
        return "steady", f"its gain is {kept_up:.0%} of the one before, as uneven traffic would explain"
    return "steady", "its gain keeps its pace"


def _hard_limit(growth: Growth, survival: Survival | None) -> str | None:
    entry, gainers = growth.entry, growth.gainers
    if growth.grows_by == "size" or gainers.holders:
        return None
    if gainers.fixed_length is not None:
        return f"it fills the slots of a container whose length stays {gainers.fixed_length:,}"
    owners = entry.owner_counts[-1]
    is_variable = not entry.owner_path.endswith(("Array", "Hash")) and not (survival and survival.appended)
    if is_variable and entry.counts[-1] <= owners:
        return f"each of {owners:,} owners gets one"
    return None


def _stated_limit(growth: Growth, survival: Survival | None) -> str | None:
    """The smallest bound beside the holder that it has not passed."""
    length = max(holder.length or holder.objects or 0 for holder in growth.holders)
    bounds = [
        (value, name) for name, value in (survival.limits if survival else {}).items() if value > length
    ]
    return "{1} = {0:,}".format(*min(bounds)) if bounds else None


def _changes_hands(seen: Observations, growth: Growth, survival: Survival | None, trend: Trend) -> bool:
    """As in a pool. A leak may keep old objects too, but then their class has ever more of them."""
    totals = seen.class_counts.get(growth.entry.class_name)
    if growth.grows_by == "size" or not totals or growth.holders[0].probable:
        return False
    if survival and is_most(survival.reparented, survival.arrivals[-1]):
        return trend != "steady" or not is_most(gain(totals), gain(growth.amounts))
    return min(totals) == max(totals) > 0


def _turnover(seen: Observations, growth: Growth, survival: Survival | None, model: Model) -> str | None:
    # A copy replaces one object. Among many that are replaced, the largest is only larger by chance.
    is_one = growth.is_one_object and is_most(growth.entry.largest[-1], growth.entry.own_bytes[-1])
    if survival and growth.is_one_object:
        if survival.is_rewritten:
            return "it was emptied and filled again"
        if survival.releases[-1] <= 1 or is_one:
            return None
    if growth.grows_by == "size" and growth.gainers.known:
        return None
    if not survival:
        # Counts alone show turnover only where a change is spread thinly, and no holder lasts to keep it.
        is_thin = gain(growth.amounts) < model.kept_share * growth.amounts[-1]
        has_one_holder = is_one if growth.grows_by == "size" else len(growth.gainers.holders) == 1
        is_spread = not (has_one_holder or growth.gainers.are_lasting)
        return "its total changes little, among objects that come and go" if is_thin and is_spread else None
    if survival.kept[-1] < model.kept_share * survival.held[-2]:
        first, still = survival.held[0], survival.still_held[0]
        return f"its objects come and go: {still:,} of the first dump's {first:,} are still held"
    arrived = sum(survival.arrivals[seen.recent :])
    if _net_objects(growth, seen.recent) < model.kept_share * arrived:
        return f"it took in {arrived:,} and let nearly as many go"
    return None


def _keeps_some_for_good(growth: Growth, survival: Survival, model: Model) -> bool:
    """Whether those that outlasted one interval stay on, and their number rises as the total does."""
    if len(survival.held) < 3 or not is_most(survival.still_held[-3], survival.kept[-2]):
        return False
    newly_lasting = survival.still_held[-2] - survival.still_held[-3]
    net = _net_objects(growth, -2)
    return is_most(newly_lasting, net) and net >= model.kept_share * newly_lasting


def _gets_larger_copies(growth: Growth, model: Model) -> bool:
    """As with `+=` on each value of a Hash. The mean size of what only comes and goes moves little."""
    entry = growth.entry
    if len(entry.counts) < 3 or not all(entry.counts):
        return False
    means = [size // count for size, count in zip(entry.used_bytes, entry.counts, strict=True)]
    *_, before, latest = steps_of(means)
    return before > 0 and is_most(latest, before) and gain(means) >= model.kept_share * means[-1]


def _net_objects(growth: Growth, since: int) -> float:
    """Growth in size counts as objects of the path's mean size."""
    entry = growth.entry
    per_object = 1 if growth.grows_by == "number" else max(entry.own_bytes[-1] / max(entry.counts[-1], 1), 1)
    return gain(growth.amounts, since) / per_object


def _fills_each_once(growth: Growth, survival: Survival | None) -> bool:
    """A leak adds to what its holders have. Lazy tables are filled one after another."""
    if not survival or growth.grows_by == "size" or not (survival.on_path[-2] and survival.arrivals[-1]):
        return False
    return not is_most(survival.appended, survival.arrivals[-1])
