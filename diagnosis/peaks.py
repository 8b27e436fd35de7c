"""Which rises of RSS were peaks, whose they were, and what the memory was. A peak is no leak, and sets no verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from heapgraph.common.clock import iso_time
from heapgraph.common.frames import file_of, is_own, own_place, place_of
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.rises import Rise, Share, WeightedStack
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.parameters import Parameters, is_most
from heapgraph.diagnosis.peak_remedies import remedy_for
from heapgraph.diagnosis.peak_report import Peak, PeakClass, PeakKind, RssSeries
from heapgraph.diagnosis.report import Suspect

_MAX_CLASSES = 3
_MAX_POINTS = 400


class PeakHeap(NamedTuple):
    """A dump near the top of a rise. Its sizes are what it has beyond a dump at an ordinary time."""

    name: str
    rise_bytes: int
    live: list[PeakClass]  # largest first
    dead: list[PeakClass]
    native_owners: list[PeakClass]  # the dead that wrap C data, most first
    holder: str | None
    activity: str | None  # of the thread that holds the most in local variables, if one does
    thread: int | None
    is_collected: bool = False  # so the memory may have been freed before it


class _Blame(NamedTuple):
    name: str | None
    line: str | None
    stacks: list[WeightedStack]
    is_spread: bool  # no line and no single run made much of it


def find_peaks(
    timeline: Timeline,
    heaps: Mapping[int, PeakHeap],
    collected: Sequence[tuple[float, MemoryFigures]],
    parameters: Parameters,
) -> list[Peak]:
    """Largest first. `heaps` go by the id of a rise; `collected` are the figures of the dumps, which follow a GC."""
    groups: dict[tuple[str | None, str | None], list[tuple[Rise, _Blame]]] = {}
    rises = list(timeline.rises.values())
    at_tops = {
        rise.id: _as_at_the_top(heaps[rise.id], rise, parameters) for rise in rises if rise.id in heaps
    }
    heaps = {rise: heap for rise, heap in at_tops.items() if heap}
    for rise in rises:
        blame = _blame(rise, heaps.get(rise.id), parameters)
        if not blame.is_spread or _is_fatal(rise, timeline):
            groups.setdefault((blame.name, blame.line), []).append((rise, blame))
    peaks = []
    for group in groups.values():
        fates = [_was_released(rise, timeline, collected) for rise, _ in group]
        # A rise that goes on while the process lives is a leak's, or is not known yet.
        has_passed = timeline.ending != "running" or any(rise.is_over for rise, _ in group)
        if True in fates or (False not in fates and has_passed) or _is_fatal(group[-1][0], timeline):
            peaks.append(_peak(group, heaps, timeline, parameters))
    return sorted(peaks, key=lambda peak: (not peak.is_fatal, -peak.rise_bytes))


def beyond_leaks(peaks: Sequence[Peak], suspects: Sequence[Suspect], parameters: Parameters) -> list[Peak]:
    """A fast leak is one long rise, and that is no peak."""
    rate = sum(each.bytes_per_hour or 0 for each in suspects if each.trend == "steady") / 3600
    return [peak for peak in peaks if rate * peak.seconds < parameters.leak_share_of_rise * peak.rise_bytes]


def highest_rss(timeline: Timeline) -> int | None:
    """While the process was watched."""
    seen = [each.rss_bytes or 0 for each in timeline.readings] + [
        each.rss_bytes for each in timeline.rises.values()
    ]
    first, last = timeline.high_water_marks or (0, 0)
    return max([*seen, last if last > first else 0]) or None


def rss_series(timeline: Timeline) -> RssSeries | None:
    points = [(each.time, each.rss_bytes) for each in timeline.readings if each.rss_bytes]
    for rise in timeline.rises.values():
        points += [(rise.time - rise.seconds, rise.base_bytes), (rise.time, rise.rss_bytes)]
    if len(points) < 2:
        return None
    points.sort()
    size = -(-len(points) // _MAX_POINTS)
    kept = [max(points[at : at + size], key=lambda point: point[1]) for at in range(0, len(points), size)]
    start = points[0][0]
    return RssSeries(iso_time(start), [round(time - start, 1) for time, _ in kept], [rss for _, rss in kept])


def _peak(
    group: list[tuple[Rise, _Blame]],
    heaps: Mapping[int, PeakHeap],
    timeline: Timeline,
    parameters: Parameters,
) -> Peak:
    is_fatal = _is_fatal(group[-1][0], timeline)
    rise, blame = group[-1] if is_fatal else max(group, key=lambda each: each[0].bytes)
    dumped = [heaps[each.id] for each, _ in group if each.id in heaps]
    heap = max(dumped, key=lambda each: each.rise_bytes, default=None)
    kind = _kind_by_dump(heap, parameters) if heap else _kind_by_counters(rise, parameters)
    found = {"live": heap.live, "garbage": heap.dead, "native": heap.native_owners}[kind] if heap else []
    classes = [
        each
        for each in found[:_MAX_CLASSES]
        if _weight(each, kind) >= parameters.minor_share * _weight(found[0], kind)
    ]
    # The last news of a process that was killed may be older than its last reading.
    top = max(rise.rss_bytes, highest_rss(timeline) or 0) if is_fatal else rise.rss_bytes
    return Peak(
        rss_bytes=top,
        rise_bytes=top - rise.base_bytes,
        time=rise.top_time,
        name=blame.name,
        app_line=blame.line,
        stacks=blame.stacks,
        kind=kind,
        classes=classes,
        remedy=remedy_for(kind, classes, blame.stacks),
        seconds=round(rise.seconds, 1),
        times=[each.top_time for each, _ in group],
        holder=heap.holder if heap and kind == "live" else None,
        dump=heap.name if heap else None,
        dump_rise_bytes=heap.rise_bytes if heap else None,
        is_line_exact=any(_is_exact(each, blame.line) for each, _ in group),
        is_fatal=is_fatal,
        is_large=is_fatal or rise.bytes >= parameters.large_peak_share * rise.base_bytes,
    )


def _as_at_the_top(heap: PeakHeap, rise: Rise, parameters: Parameters) -> PeakHeap | None:
    """A dump may come just after the work. What was alive then passes for garbage or, once freed, for native."""
    kind, (before, during) = _kind_by_dump(heap, parameters), rise.marked_slots
    if kind == "native" and heap.is_collected and _is_rubys(rise, parameters):
        return None
    died = during - before - sum(each.objects for each in heap.live)
    has_survived = _has_survivors(rise, parameters) and is_most(died, sum(each.objects for each in heap.dead))
    return heap._replace(live=heap.dead, dead=[], holder=None) if kind == "garbage" and has_survived else heap


def _is_rubys(rise: Rise, parameters: Parameters) -> bool:
    return rise.ruby_bytes >= parameters.ruby_share_of_peak * rise.bytes


def _has_survivors(rise: Rise, parameters: Parameters) -> bool:
    before, during = rise.marked_slots
    return during - before >= max(parameters.peak_survivors, parameters.peak_survivor_share * before)


def _is_exact(rise: Rise, line: str | None) -> bool:
    is_traced = any(f"{site.file}:{site.line}" == line for site in rise.sites)
    return is_traced or not is_most(rise.waiting_bytes, rise.bytes)


def _weight(found: PeakClass, kind: PeakKind) -> int:
    return found.objects if kind == "native" else found.bytes


def _is_fatal(rise: Rise, timeline: Timeline) -> bool:
    return timeline.ending == "killed" and not rise.is_over


def _was_released(
    rise: Rise, timeline: Timeline, collected: Sequence[tuple[float, MemoryFigures]]
) -> bool | None:
    """None if nothing tells. RSS may stay up once the memory is free, and only a dump's figures have no garbage."""
    half = rise.bytes / 2
    later_rss = [each.rss_bytes for each in timeline.readings if each.time > rise.time and each.rss_bytes]
    later_rss += [each.base_bytes for each in timeline.rises.values() if each.time > rise.time]
    if any(rss < rise.base_bytes + half for rss in later_rss):
        return True
    all_figures = [*collected, *((each.time, each.figures) for each in timeline.ledgers)]
    in_use = sorted((time, used) for time, figures in all_figures if (used := _in_use(figures)) is not None)
    earlier = [used for time, used in in_use if time < rise.time - rise.seconds]
    before = earlier[-1] if earlier else rise.base_bytes
    if any(used < before + half for time, used in in_use if time > rise.time):
        return True
    return False if rise.is_over and any(time > rise.time for time, _ in collected) else None


def _in_use(figures: MemoryFigures) -> int | None:
    """Without the transient heap, whose reservation malloc counts as used."""
    if figures.slot_bytes is None:
        return None
    if figures.malloc_used_bytes is None:
        return None if figures.content_bytes is None else figures.slot_bytes + figures.content_bytes
    return figures.slot_bytes + figures.malloc_used_bytes - (figures.transient_heap_bytes or 0)


def _blame(rise: Rise, heap: PeakHeap | None, parameters: Parameters) -> _Blame:
    share = _guilty_share(rise.shares, heap, parameters)
    stacks = _with_allocating_line(share.stacks, rise, parameters) if share else []
    lines: Counter[str | None] = Counter()
    for stack in stacks:
        lines[own_place(stack.frames)] += stack.bytes
    line, made = lines.most_common(1)[0] if lines else (None, 0)
    is_one_run = share is not None and is_most(share.largest_bytes, rise.bytes)
    has_line = made >= parameters.peak_line_share * rise.bytes or bool(heap and heap.thread and line)
    name = heap.activity if heap and heap.activity else share.name if share else None
    return _Blame(
        name, line, stacks, bool(rise.shares) and not (is_one_run or has_line or (heap and heap.thread))
    )


def _guilty_share(shares: list[Share], heap: PeakHeap | None, parameters: Parameters) -> Share | None:
    """Busy threads touch new pages too while the heap grows. So the dump decides, or else a clear lead."""
    if heap and heap.thread:
        holding = [
            each
            for each in shares
            if (each.name == heap.activity if heap.activity else each.thread == heap.thread)
        ]
        return holding[0] if holding else None
    if len(shares) < 2 or shares[0].largest_bytes >= parameters.peak_lead * shares[1].largest_bytes:
        return shares[0] if shares else None
    first, second = sorted(shares, key=lambda each: -each.bytes)[:2]
    return first if first.bytes >= parameters.peak_lead * second.bytes else None


def _with_allocating_line(
    stacks: list[WeightedStack], rise: Rise, parameters: Parameters
) -> list[WeightedStack]:
    """A stack that was sampled after a short burst shows where the thread waits. Tracing shows the line before."""
    site = next((each for each in rise.sites if is_own(each.file)), None)
    if not site or site.share < parameters.peak_line_share:
        return stacks
    place = f"{site.file}:{site.line}"
    if not stacks:
        return [WeightedStack(round(rise.bytes * min(site.share, 1)), [f"{place}:in ?"])]
    corrected = []
    for stack in stacks:
        own = [at for at, frame in enumerate(stack.frames) if is_own(file_of(frame))]
        waiting = own_place(stack.frames)
        if waiting == place or not own:
            corrected.append(stack)
            continue
        # The allocating line lies in the waiting method or in one that it called, so it takes that frame's place.
        last = max(at for at in own if place_of(stack.frames[at]) == waiting)
        corrected.append(WeightedStack(stack.bytes, [f"{place}:in ?", *stack.frames[last + 1 :]]))
    return corrected


def _kind_by_dump(heap: PeakHeap, parameters: Parameters) -> PeakKind:
    live, dead = (sum(each.bytes for each in classes) for classes in (heap.live, heap.dead))
    if live + dead < parameters.ruby_share_of_peak * heap.rise_bytes:
        return "native"
    # Making what stays makes garbage too, and less of both would be made by holding less.
    return "live" if live >= parameters.ruby_share_of_peak * (live + dead) else "garbage"


def _kind_by_counters(rise: Rise, parameters: Parameters) -> PeakKind:
    if _has_survivors(rise, parameters):
        return "live"
    if not _is_rubys(rise, parameters):
        return "native"
    return "garbage" if rise.bytes <= parameters.max_garbage_bytes else "live"
