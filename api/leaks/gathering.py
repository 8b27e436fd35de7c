"""Collects the evidence about one process, for `judge`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from heapgraph.api.leaks.accumulations import accumulations_in
from heapgraph.api.leaks.observing import follow_growth, observe
from heapgraph.api.leaks.peak_heaps import peak_heaps
from heapgraph.api.memory import recorded_memory
from heapgraph.api.series import Series, as_series, names_of
from heapgraph.api.stored import StoredDump
from heapgraph.api.timelines import dump_times, to_weigh
from heapgraph.common.rows import Row
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.evidence import DUMPS_FOR_A_VERDICT, AccumulationPoint, Intake, ProcessEvidence
from heapgraph.diagnosis.growth.detection import find_growth
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.growth.permutations import rising_orders
from heapgraph.diagnosis.parameters import DEFAULTS
from heapgraph.diagnosis.verdict import judge, needing_survival

# These bound what is shown and how long it takes. Neither bears on the verdict.
_MAX_ACCUMULATION_POINTS = 8
_MAX_OTHER_ORDERS = 3


class Gathered(NamedTuple):
    evidence: ProcessEvidence
    dumps: list[StoredDump]  # those that are weighed, oldest first
    used: list[StoredDump]  # with those that only show a holder's intake
    accumulations: list[Row]  # of the last dump
    warnings: list[str]
    at_peaks: Sequence[StoredDump] = ()


def gather(given: Sequence[StoredDump], timeline: Timeline) -> Gathered:
    """`given` are of one process. The evidence refers to `timeline`, and so keeps up with a hunt's readings."""
    if not given:
        return Gathered(ProcessEvidence(Observations([], [], [], {}), timeline=timeline), [], [], [], [])
    series = as_series(to_weigh(given, timeline))
    dumps = series.dumps
    accumulations = accumulations_in(dumps[-1], DEFAULTS)
    if len(dumps) == 1:
        accumulation_points = {
            row["key"]: AccumulationPoint(row["grows_by"], row["still_arriving"])
            for row in accumulations[:_MAX_ACCUMULATION_POINTS]
        }
        evidence = ProcessEvidence(
            observe(dumps, keys=list(accumulation_points)), accumulation_points=accumulation_points
        )
        accumulations = []
    else:
        evidence = _of_dumps(dumps, timeline)
    pairs = _close_pairs(given, timeline)
    evidence = replace(
        evidence,
        timeline=timeline,
        memory=recorded_memory(dumps, timeline),
        intakes=_intakes(pairs, timeline),
        leaking_order=_leaking_order(series, evidence),
    )
    paired = [dump for dump in given if dump in dumps or any(dump in pair for pair in pairs)]
    used = sorted(paired, key=lambda dump: dump.info.time or "") if pairs else dumps
    return Gathered(evidence, dumps, used, accumulations, series.warnings)


def with_peak_heaps(gathered: Gathered, at_peaks: Sequence[StoredDump]) -> Gathered:
    """`at_peaks` may be of any process."""
    times = {each.dump_time for each in gathered.evidence.timeline.peak_dumps}
    own = [dump for dump in at_peaks if dump.info.time in times]
    heaps = peak_heaps(gathered.evidence.timeline, own, gathered.dumps)
    return gathered._replace(evidence=replace(gathered.evidence, peak_heaps=heaps), at_peaks=own)


def _of_dumps(dumps: Sequence[StoredDump], timeline: Timeline) -> ProcessEvidence:
    seen = observe(dumps, times=dump_times(dumps, timeline))
    survivals, no_identity = follow_growth(dumps, needing_survival(seen))
    return ProcessEvidence(seen, survivals, no_identity)


def _leaking_order(series: Series, evidence: ProcessEvidence) -> str | None:
    """A glob gives `after`, `before`, `during`, and in that order a leak looks like a heap that shrank."""
    if series.is_order_known or len(series.dumps) < DUMPS_FOR_A_VERDICT or judge(evidence).verdict == "leak":
        return None
    orders = rising_orders(evidence.heap, DEFAULTS)[:_MAX_OTHER_ORDERS]
    rising = [[series.dumps[at] for at in order] for order in orders]
    for names, order in {names_of(order): order for order in [*series.other_orders, *rising]}.items():
        if judge(_of_dumps(order, Timeline())).verdict == "leak":
            return names
    return None


def _close_pairs(given: Sequence[StoredDump], timeline: Timeline) -> list[list[StoredDump]]:
    """The end of a hunt's first round, and its last round if that has two dumps."""
    by_time = {dump.info.time: dump for dump in given}
    early, late = timeline.dumps[1:DUMPS_FOR_A_VERDICT], timeline.dumps[DUMPS_FOR_A_VERDICT:][-2:]
    is_one_round = len(late) == 2 and late[0].file.rpartition("/")[0] == late[1].file.rpartition("/")[0]
    if (
        timeline.source != "hunt"
        or not is_one_round
        or any(each.dump_time not in by_time for each in early + late)
    ):
        return []
    return [[by_time[each.dump_time] for each in pair] for pair in (early, late)]


def _intakes(pairs: list[list[StoredDump]], timeline: Timeline) -> dict[str, tuple[Intake, Intake]]:
    if not pairs:
        return {}
    early, late = (_intake_between(pair, timeline) for pair in pairs)
    return {name: (early[name], late[name]) for name in early.keys() & late.keys()}


def _intake_between(pair: list[StoredDump], timeline: Timeline) -> dict[str, Intake]:
    tracked = {name for track in timeline.tracks.values() for name in track.growths}
    seen = observe(pair, times=dump_times(pair, timeline))
    first, second = seen.times or (0, 1)
    survivals, _ = follow_growth(pair, [growth for growth in find_growth(seen) if growth.name in tracked])
    return {name: Intake(second - first, each.held[-1], each.kept[-1]) for name, each in survivals.items()}
