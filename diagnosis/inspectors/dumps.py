"""What the dumps say of one growth."""

from heapgraph.common.notation import ARROW
from heapgraph.diagnosis.evidence import DUMPS_FOR_A_VERDICT
from heapgraph.diagnosis.growth.detection import VM_TABLES
from heapgraph.diagnosis.growth.observations import gain
from heapgraph.diagnosis.growth.warm_up import lazy_name
from heapgraph.diagnosis.inspectors.case import Case
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.trend import differences

_DUMP_TEXT = ('{"type":"ROOT"', '{"address":"0x')
_GLOBAL_CALL_CACHE_SLOTS = 1023  # CRuby's table for calls that C code makes


def stopped(case: Case) -> Reason | None:
    return Reason("stopped") if case.trend.shape == "level" else None


def slight(case: Case) -> Reason | None:
    return None if case.matters else Reason("slight")


def late_and_few(case: Case) -> Reason | None:
    """In minutes of traffic a pool opens one more connection. That is under the rate which a hunt's answer states."""
    growth, parameters, recent = case.growth, case.parameters, case.seen.recent
    timeline = case.evidence.timeline
    if not timeline.is_watched or len(timeline.dumps) <= DUMPS_FOR_A_VERDICT or case.trend.shape != "started":
        return None
    is_few = growth.in_objects(gain(growth.amounts, recent)) < parameters.many_objects
    return (
        Reason("late and few")
        if is_few and gain(growth.used_bytes, recent) < parameters.ledger_noise_bytes
        else None
    )


def dump_text(case: Case) -> Reason | None:
    """`dump_all(output: :string)` leaves a large String, which the next dump may still have."""
    growth = case.growth
    is_dump = growth.grows_by == "size" and any(each.startswith(_DUMP_TEXT) for each in growth.entry.samples)
    return Reason("dump text") if is_dump else None


def agents_own(case: Case) -> Reason | None:
    """The agent's first use of a command interns symbols, and its search of the code leaves Ruby's wrappers behind."""
    growth, timeline = case.growth, case.evidence.timeline
    is_wrapper = growth.entry.path.endswith(f"(code){ARROW}RubyVM::InstructionSequence")
    is_vm_table = all(holder.kind in VM_TABLES for holder in growth.holders)
    is_small = (
        gain(growth.entry.counts) < case.parameters.agent_objects
        and gain(growth.used_bytes) < case.plain_bytes
    )
    return Reason("agent") if timeline.is_watched and (is_wrapper or (is_vm_table and is_small)) else None


def in_flight(case: Case) -> Reason | None:
    """A dump catches requests half done. What their threads hold is new, and so are all its holders."""
    growth = case.growth
    is_under_thread = not {"Thread", "Fiber"}.isdisjoint(growth.entry.owner_path.split(ARROW))
    is_new = not growth.gainers.are_lasting and not (case.survival and case.survival.appended)
    # A request that holds a good part of the heap is worth a doubt all the same.
    share = gain(growth.used_bytes, case.seen.recent) / case.seen.dumps[-1].used_bytes
    is_passing = is_under_thread and is_new and share < case.parameters.kept_share and not is_steady(case)
    return Reason("in flight") if is_passing else None


def fixed_bound(case: Case) -> Reason | None:
    """A ring buffer fills slots that it had, and a memoised attribute is set once in each object."""
    growth, survival = case.growth, case.survival
    entry, gainers = growth.entry, growth.gainers
    if entry.path == f"(VM){ARROW}(call cache)" and entry.counts[-1] <= _GLOBAL_CALL_CACHE_SLOTS:
        return Reason("fixed length", length=_GLOBAL_CALL_CACHE_SLOTS)
    if growth.grows_by == "size" or gainers.holders:
        return None
    if gainers.fixed_length is not None:
        return Reason("fixed length", length=gainers.fixed_length)
    owners = entry.owner_counts[-1]
    is_variable = not entry.owner_path.endswith(("Array", "Hash")) and not (survival and survival.appended)
    # A lone variable bounds nothing: the Array that it has just been given may go on growing.
    is_lone = owners == 1 and gain(growth.used_bytes, case.seen.recent) >= case.plain_bytes
    if is_variable and entry.counts[-1] <= owners and not is_lone:
        return Reason("one for each owner", owners=owners)
    return None


def reparented(case: Case) -> Reason | None:
    """A pool's idle list gains objects that were checked out. A leak of old objects raises their class's total."""
    growth, survival = case.growth, case.survival
    totals = case.seen.class_counts.get(growth.entry.class_name)
    if growth.grows_by == "size" or not totals or growth.holders[0].probable:
        return None
    if survival and is_most(survival.reparented, survival.arrivals[-1]):
        has_moved = not is_steady(case) or not is_most(gain(totals), gain(growth.amounts))
    else:
        has_moved = min(totals) == max(totals) > 0
    return Reason("reparented") if has_moved else None


def long_rise(case: Case) -> Reason | None:
    steps = differences(case.growth.amounts)
    if len(case.seen.dumps) >= case.parameters.long_series and min(steps) > 0 and is_steady(case):
        return Reason("rose in every interval", intervals=len(steps), pace=rate(case))
    return None


def some_stay(case: Case) -> Reason | None:
    """A table of requests in flight has turnover, and still leaks if those that fail are never taken out."""
    survival = case.survival
    if not (survival and len(survival.held) >= 3 and turnover(case) and is_steady(case)):
        return None
    newly_lasting, net = survival.still_held[-2] - survival.still_held[-3], case.net_objects(-2)
    stay_on = is_most(survival.still_held[-3], survival.kept[-2])
    is_the_gain = is_most(newly_lasting, net) and net >= case.parameters.kept_share * newly_lasting
    return Reason("some stay") if stay_on and is_the_gain else None


def larger_copies(case: Case) -> Reason | None:
    """`+=` on each value of a Hash replaces them all. The mean size of what only comes and goes moves little."""
    entry = case.growth.entry
    if len(entry.counts) < 3 or not all(entry.counts) or (case.survival and case.survival.is_rewritten):
        return None
    means = [size // count for size, count in zip(entry.used_bytes, entry.counts, strict=True)]
    *_, before, latest = differences(means)
    is_growing = (
        before > 0 and is_most(latest, before) and gain(means) >= case.parameters.kept_share * means[-1]
    )
    return Reason("larger copies") if is_growing and turnover(case) else None


def turnover(case: Case) -> Reason | None:
    """A session store that expires entries releases its oldest objects; a leak keeps them."""
    growth, survival, kept_share = case.growth, case.survival, case.parameters.kept_share
    # A copy replaces a single object. Among many that are replaced, the largest is only larger by chance.
    is_single = growth.is_one_object and is_most(growth.entry.largest[-1], growth.entry.own_bytes[-1])
    if survival and growth.is_one_object:
        if survival.is_rewritten:
            return Reason("rewritten")
        if survival.releases[-1] <= 1 or is_single:
            return None
    if growth.grows_by == "size" and growth.gainers.known:
        return None
    if not survival:
        # Counts alone show turnover only where a change is spread thinly, and no holder lasts to keep it.
        has_one_holder = is_single if growth.grows_by == "size" else len(growth.gainers.holders) == 1
        is_spread = not (has_one_holder or growth.gainers.are_lasting)
        return Reason("thinly spread") if _is_thin(case) and is_spread else None
    if survival.kept[-1] < kept_share * survival.held[-2]:
        return Reason("replaced", first_held=survival.held[0], still_held=survival.still_held[0])
    arrived = sum(survival.arrivals[case.seen.recent :])
    if case.net_objects(case.seen.recent) < kept_share * arrived:
        return Reason("released", arrived=arrived)
    return None


def first_use(case: Case) -> Reason | None:
    """Rails compiles templates on first use. They leak only if they come at an exactly even pace."""
    if not (lazy := lazy_name(case.growth)):
        return None
    if not is_steady(case) or _fills_each_once(case) or case.growth.grows_by == "size":
        return Reason("first use", what=lazy)
    return None if _is_even(case) else Reason("uneven first use", what=lazy)


def methods_in_a_burst(case: Case) -> Reason | None:
    """`method_missing` defines a class's accessors all at once, when the first of them is called."""
    is_burst = case.growth.entry.class_name == "(method)" and case.survival and case.survival.generations == 1
    return Reason("methods in a burst") if is_burst and is_steady(case) and not _is_even(case) else None


def under_a_limit(case: Case) -> Reason | None:
    """An LRU cache with `@max_size` beside it looks like a leak until it is full."""
    return stated_limit(case) if is_steady(case) else None


def filled_once(case: Case) -> Reason | None:
    return Reason("filled once") if is_steady(case) and _fills_each_once(case) else None


def few_and_fewer(case: Case) -> Reason | None:
    """A memo that gains 17 entries and then 15 may be filling up: so few arrivals cannot show a pace."""
    amounts, recent = case.growth.amounts, case.seen.recent
    if not is_steady(case) or case.growth.grows_by == "size":
        return None
    earlier, later = amounts[recent] - amounts[case.earlier], gain(amounts, recent)
    # A stale slot on a stack may own one object, so a step that is smaller by one has not shrunk.
    has_shrunk = later < earlier - 1 and (case.trend.pace or 1) < 1
    return Reason("few and fewer") if has_shrunk and earlier < case.parameters.many_objects else None


def no_identity(case: Case) -> Reason | None:
    """After a compaction, a window whose entries were all replaced looks like a list that kept them."""
    is_blind = (
        not case.survival and case.evidence.no_identity == "compacted" and case.growth.grows_by == "number"
    )
    return Reason("no identity") if is_blind and is_steady(case) and _is_thin(case) else None


def rate(case: Case) -> Reason:
    """What the counts alone show. It comes last, and always has an answer."""
    shape, amounts, recent = case.trend.shape, case.measure, case.seen.recent
    if shape == "open":
        return Reason("one interval")
    if shape != "steady":
        return Reason("stopped" if shape == "level" else shape)
    if case.weight(case.earlier, -1) < 1:
        return Reason("faint")
    if 2 * case.weight(case.earlier, recent) < 1:  # the earlier intervals must show half of a trend
        return Reason("started")
    if amounts[-1] < max(amounts):
        return Reason("was larger")
    return Reason("steady", kept_up=gain(amounts, recent) / max(amounts[recent] - amounts[case.earlier], 1))


def is_steady(case: Case) -> bool:
    return rate(case).kind == "steady"


def stated_limit(case: Case) -> Reason | None:
    """The smallest bound beside the holder that it has not passed."""
    sizes = [holder.length or holder.objects or 0 for holder in case.growth.holders]
    if case.track and len(sizes) == 1:
        sizes += case.track.sizes
    limits = case.survival.limits if case.survival else {}
    bounds = [(value, name) for name, value in limits.items() if value >= max(sizes)]
    return Reason("under a limit", value=min(bounds)[0], name=min(bounds)[1]) if bounds else None


def _is_thin(case: Case) -> bool:
    return gain(case.growth.amounts) < case.parameters.kept_share * case.growth.amounts[-1]


def _is_even(case: Case) -> bool:
    return len(set(differences(case.growth.amounts))) == 1


def _fills_each_once(case: Case) -> bool:
    """A leak adds to what its holders have. Lazy tables are filled one after another."""
    survival = case.survival
    if not survival or case.growth.grows_by == "size" or not (survival.on_path[-2] and survival.arrivals[-1]):
        return False
    return not is_most(survival.appended, survival.arrivals[-1])
