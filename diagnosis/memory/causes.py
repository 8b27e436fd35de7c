"""Says which line of the ledger is to blame."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.native_profile import NativeProfile
from heapgraph.common.sizes import signed_size, size
from heapgraph.common.timeline import LedgerReading
from heapgraph.diagnosis.memory import advice, ledger
from heapgraph.diagnosis.memory.native_sites import Growths, growing_sites
from heapgraph.diagnosis.memory_report import (
    LedgerLine,
    MemoryCause,
    MemoryFinding,
    MemoryReport,
    NativeSite,
    PinningSite,
)
from heapgraph.diagnosis.parameters import DEFAULTS, Parameters, is_most
from heapgraph.diagnosis.trend import Series, Shape, Tolerance, classify, differences

_RUBYS_OWN = (ledger.RUBY_OBJECTS, ledger.RUBY_SLOTS, ledger.JIT, ledger.STACKS)
_MIN_PINNED_SHARE = 0.02  # of the empty slots; a site that pins less is not why they stay
_AVOIDABLE = (ledger.FREE, ledger.EMPTY_SLOTS, ledger.JIT, ledger.STACKS)


@dataclass(frozen=True)
class ProcessMemory:
    """The evidence about one process."""

    figures: Sequence[MemoryFigures]  # oldest first; each has `rss_bytes`
    work: Sequence[int] | None = None  # the objects allocated by each dump
    pinned_by: Sequence[PinningSite] = ()  # in the last dump
    dumps: Sequence[str] = ()  # their names
    profiles: Sequence[NativeProfile] = ()  # one for each dump, or none
    leaked_bytes: int | None = None  # what the suspects gained, if Ruby's objects leak
    leaked_at: Collection[str] = ()  # the lines that made those objects
    times: Sequence[float] | None = None
    threads: Sequence[int] = ()  # how many there are in each dump, if their stacks come from malloc


@dataclass(frozen=True)
class LineGrowth:
    """The growth of a ledger line in which a leak could hide from the dumps."""

    line: str
    trend: Shape
    gains: list[int]  # in each interval, without what Ruby's own growth explains
    pace: float | None = None


@dataclass(frozen=True)
class Assessment:
    report: MemoryReport
    hidden: list[LineGrowth]  # those that are not level


def assess(
    process: ProcessMemory, readings: Sequence[LedgerReading] = (), parameters: Parameters = DEFAULTS
) -> Assessment:
    """`readings` are those between the dumps, if there are any."""
    figures = _with_padding(ledger.comparable(process.figures), process.profiles)
    ledgers = [ledger.split(each) for each in figures]
    lines = {line: [each[line] for each in ledgers] for line in ledgers[0]}
    rss = [each.rss_bytes or 0 for each in figures]
    least = parameters.ledger_noise(rss[0])
    hidden = _hidden_growth(process, figures, lines, _keeps_rising(readings, least, parameters), parameters)
    _move_recompiled_code([each.jit_flushes or 0 for each in process.figures], lines)
    _move_thread_stacks(process.threads, lines, parameters)
    # heapgraph's own line is shown, but is never the application's problem.
    gains = {line: series[-1] - series[0] for line, series in lines.items() if line != ledger.OVERHEAD}
    total = sum(gains.values())
    native = next((each for each in hidden if each.line == ledger.NATIVE), None)
    growths = Growths(
        native=max(sum(native.gains), 0) if native else 0,
        is_level=not native or native.trend == "level",
        ruby=sum(max(gains.get(line, 0), 0) for line in (*_RUBYS_OWN, ledger.EMPTY_SLOTS)),
        leaked_at=process.leaked_at,
    )
    sites = growing_sites(process.profiles, growths, parameters)
    hidden = [
        _sharpened(each, sites, process, least, parameters) if each is native else each for each in hidden
    ]
    weights = gains | {each.line: min(sum(each.gains), gains[each.line]) for each in hidden}
    findings = [
        _finding(line, lines[line], figures[-1], total, process.leaked_bytes, hidden)
        for line in _worth_telling(weights, lines, process.leaked_bytes is not None, hidden, parameters)
    ]
    notes = advice.limits_of(figures[-1])
    if process.profiles:
        what_to_do = sites[0].advice if sites else advice.UNSAMPLED
        findings = [replace(each, advice=what_to_do) if each.cause == "native" else each for each in findings]
    if sites and not any(stack.samples for stack in process.profiles[-1].stacks):
        notes.append(advice.WITHOUT_RUBY_FRAMES)
    is_bloated = any(each.cause == "empty slots" for each in findings)
    nothing: MemoryCause = "none" if len(figures) > 1 else "unknown"
    private = [each.private_bytes for each in figures if each.private_bytes is not None]
    report = MemoryReport(
        cause=findings[0].cause if findings else nothing,
        rss_bytes=rss,
        ledger=[LedgerLine(line, series) for line, series in lines.items()],
        private_bytes=private or None,
        findings=findings,
        notes=notes,
        dumps=list(process.dumps),
        native_sites=sites,
        pinned_by=[
            each
            for each in process.pinned_by
            if is_bloated and each.bytes >= _MIN_PINNED_SHARE * lines[ledger.EMPTY_SLOTS][-1]
        ],
    )
    return Assessment(report, [each for each in hidden if each.trend != "level"])


def _with_padding(figures: list[MemoryFigures], profiles: Sequence[NativeProfile]) -> list[MemoryFigures]:
    """The profiler's padding is heapgraph's, as the tracer's table is. It would inflate a leak by a quarter."""
    if not profiles:
        return figures
    return [
        replace(each, tracer_table_bytes=(each.tracer_table_bytes or 0) + profile.padding_bytes)
        for each, profile in zip(figures, profiles, strict=True)
    ]


def _hidden_growth(
    process: ProcessMemory,
    figures: Sequence[MemoryFigures],
    lines: dict[str, list[int]],
    keeps_rising: bool,
    parameters: Parameters,
) -> list[LineGrowth]:
    """`keeps_rising` says that readings between the dumps bear growth out, so that less of it counts."""
    least = parameters.ledger_noise(figures[0].rss_bytes or 0)
    own = [lines[line] for line in _RUBYS_OWN if line in lines]
    ruby = [sum(each) for each in zip(*own, strict=True)]
    threads = process.threads or [0] * len(figures)
    explained = [
        parameters.native_bytes_per_ruby_byte * max(objects, 0)
        + parameters.native_bytes_per_empty_byte * max(empty, 0)
        + parameters.native_bytes_per_thread * max(started, 0)
        for objects, empty, started in zip(
            differences(ruby), differences(lines[ledger.EMPTY_SLOTS]), differences(threads), strict=True
        )
    ]
    growth = []
    for line, series in lines.items():
        if len(series) < 2 or not {ledger.NATIVE, ledger.UNEXPLAINED} & set(line.split(ledger.AND)):
            continue
        # What is allocated is measured, whereas its resident part is estimated.
        measured = (
            [ledger.native_allocated(each) or 0 for each in figures] if line == ledger.NATIVE else series
        )
        gains = [gain - round(known) for gain, known in zip(differences(measured), explained, strict=True)]
        is_borne_out = keeps_rising and line == ledger.NATIVE and sum(gains) >= least
        tolerance = Tolerance(least / 4 if is_borne_out else least - 1, parameters.ledger_steady_pace)
        trend = classify(Series([0, *accumulate(gains)], process.work, process.times), tolerance, parameters)
        is_lone_step = trend.shape in ("started", "open") and not is_borne_out
        is_noise = series[-1] - min(series) < least or (
            is_lone_step and gains[-1] < parameters.notable_factor * least
        )
        growth.append(LineGrowth(line, "level" if is_noise else trend.shape, gains, trend.pace))
    return growth


def _sharpened(
    growth: LineGrowth,
    sites: Sequence[NativeSite],
    process: ProcessMemory,
    noise: int,
    parameters: Parameters,
) -> LineGrowth:
    """Near its noise the ledger cannot tell a pace. A profile can, as it leaves out all that comes and goes."""
    kept = [sum(each) for each in zip(*(site.bytes for site in sites if not site.is_inferred), strict=True)]
    measured = sum(growth.gains)
    if not kept or growth.trend == "steady" or measured >= parameters.notable_factor * noise:
        return growth
    sampled = kept[-1] - kept[0]
    tolerance = Tolerance(noise / 4, parameters.ledger_steady_pace)
    trend = classify(Series(kept, process.work, process.times), tolerance, parameters)
    if trend.shape == "level" or max(sampled, measured) < noise or not is_most(measured, sampled):
        return growth
    return LineGrowth(growth.line, trend.shape, differences(kept), trend.pace)


def _keeps_rising(readings: Sequence[LedgerReading], noise: int, parameters: Parameters) -> bool:
    """Whether malloc's memory in use rose steadily. Garbage comes and goes on top, so only its floor counts."""
    known = [(each.work, used) for each in readings if (used := each.figures.malloc_used_bytes) is not None]
    if len(known) < parameters.min_readings:
        return False
    floor = [*accumulate((used for _, used in reversed(known)), min)][::-1]
    series = Series(floor, [*accumulate((work for work, _ in known), max)])
    trend = classify(series, Tolerance(noise, parameters.ledger_steady_pace), parameters)
    return trend.shape == "steady"


def _move_recompiled_code(flushes: Sequence[int], lines: dict[str, list[int]]) -> None:
    """A hunt's probes make YJIT compile everything anew. What that adds is heapgraph's, not the application's."""
    if len(set(flushes)) == 1 or ledger.JIT not in lines:
        return
    jit, overhead = lines[ledger.JIT], lines.setdefault(ledger.OVERHEAD, [0] * len(flushes))
    before = jit[0]
    for at, count in enumerate(flushes):
        if count == flushes[0]:
            before = jit[at]
        elif jit[at] > before:
            overhead[at] += jit[at] - before
            jit[at] = before


def _move_thread_stacks(threads: Sequence[int], lines: dict[str, list[int]], parameters: Parameters) -> None:
    """The stacks that new threads took from malloc are stacks all the same."""
    if not threads or not {ledger.NATIVE, ledger.STACKS} <= lines.keys():
        return
    native, stacks = lines[ledger.NATIVE], lines[ledger.STACKS]
    for at, count in enumerate(threads):
        moved = max(min(native[at] - native[0], (count - threads[0]) * parameters.native_bytes_per_thread), 0)
        native[at] -= moved
        stacks[at] += moved


def _worth_telling(
    gains: dict[str, int],
    lines: dict[str, list[int]],
    ruby_leaks: bool,
    hidden: list[LineGrowth],
    parameters: Parameters,
) -> list[str]:
    """Leaks first, then by bytes: those gained or, for a large and avoidable line, all of it."""
    rss = sum(series[-1] for series in lines.values())
    least = parameters.ledger_noise(sum(series[0] for series in lines.values()))
    large = max(parameters.large_bytes, parameters.large_share * rss)
    weights = {line: gain for line, gain in gains.items() if gain >= least * parameters.notable_factor}
    weights |= {line: lines[line][-1] for line in _AVOIDABLE if line in lines and lines[line][-1] >= large}
    leaking = [each.line for each in hidden if each.trend == "steady"]
    if ruby_leaks and ledger.RUBY_OBJECTS in lines:
        leaking.append(ledger.RUBY_OBJECTS)
    # A leak comes first unless it is dwarfed: a few leaked KB are not why a process has doubled.
    weights |= {line: max(gains[line], least) for line in leaking}
    heaviest = max(weights.values(), default=0)
    told = [
        line
        for line, weight in weights.items()
        if line in leaking or weight >= heaviest * parameters.minor_share
    ]
    is_first = {line: line in leaking and weights[line] >= heaviest * parameters.minor_share for line in told}
    return sorted(told, key=lambda line: (not is_first[line], -weights[line]))


def _finding(
    line: str,
    series: list[int],
    last: MemoryFigures,
    total: int,
    leaked: int | None,
    hidden: list[LineGrowth],
) -> MemoryFinding:
    gain = series[-1] - series[0]
    amount = (
        f"{signed_size(gain)} to {size(series[-1])}"
        if gain >= DEFAULTS.ledger_noise_bytes
        else size(series[-1])
    )
    trend = next((each.trend for each in hidden if each.line == line), None)
    pace = {
        "steady": ", steadily",
        "slowing": ", and slowing",
        "level": ", but not in the last interval",
    }.get(trend or "", "")
    meaning, what_to_do = advice.MEANINGS.get(line), advice.advice_on(line, last)
    if line == ledger.RUBY_OBJECTS and leaked is not None:
        share = f", {min(leaked / total, 1):.0%} of the process's growth" if total > 0 else ""
        amount, meaning = signed_size(gain), f"the suspects gained {size(leaked)}{share}"
        what_to_do = "Start with the first suspect."
    summary = f"{amount}{pace}" + (f" ({meaning})" if meaning else "")
    return MemoryFinding(line, advice.CAUSES.get(line, "unknown"), summary, what_to_do)
