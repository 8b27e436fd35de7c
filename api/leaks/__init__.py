"""Answers `leaks`: fetches the evidence about each process, and has `diagnosis` weigh it."""

from collections.abc import Sequence
from dataclasses import replace

from heapgraph.api.leaks.enriching import enriched
from heapgraph.api.leaks.faults import damage, wrong_order
from heapgraph.api.leaks.fixes import with_fixes
from heapgraph.api.leaks.observing import follow_growth, observe
from heapgraph.api.leaks.piles import piles_in
from heapgraph.api.leaks.pointers import with_pointers
from heapgraph.api.leaks.processes import by_process
from heapgraph.api.loaded import LoadedDump
from heapgraph.api.series import Series, as_series, check_distinct, names_of
from heapgraph.common.notation import ARROW
from heapgraph.common.rows import Row
from heapgraph.diagnosis.growth.model import Model
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.growth.orders import rising_orders
from heapgraph.diagnosis.growth.single_dump import Pile, describe_piles
from heapgraph.diagnosis.growth.verdict import Diagnosis, Judgement, diagnose, overstated, worth_following
from heapgraph.diagnosis.report import Accumulation, LeakReport, ProcessReport, worst_first

__all__ = ["LeakReport", "find_leaks"]

_MODEL = Model()
# These bound what is shown and how long it takes. None bears on the verdict.
_MOST_PILES = 8
_MOST_NOTED = 3
_MOST_FIXES = 5
_MOST_OTHER_ORDERS = 3


def find_leaks(given: Sequence[LoadedDump], all_fixes: bool = False) -> LeakReport:
    """What a fix frees is worked out for the worst leaks or, with `all_fixes`, for every suspect."""
    check_distinct(given)
    groups = by_process(given)
    if len(groups) == 1:
        return _of_process(as_series(given), all_fixes)
    processes = worst_first(
        ProcessReport(
            group[0].facts.get("pid"),
            "",
            [str(dump.file or dump.label) for dump in group],
            _of_process(as_series(group), all_fixes),
        )
        for group in groups
    )
    warnings = [
        f"These dumps come from {len(groups)} different processes, so each has a verdict of its own.",
        *(warning for each in processes for warning in each.leaks.warnings),
    ]
    return replace(processes[0].leaks, processes=processes, warnings=warnings)


def _of_process(series: Series, all_fixes: bool) -> LeakReport:
    dumps, last = series.dumps, series.dumps[-1]
    piles = piles_in(last, _MODEL)
    if len(dumps) == 1:
        wanted = {row["key"]: Pile(row["grows_by"], row["still_arriving"]) for row in piles[:_MOST_PILES]}
        seen = observe(dumps, keys=list(wanted))
        found, unfollowed, piles = describe_piles(seen, wanted), None, []
    else:
        seen, found, unfollowed = _diagnose(dumps)
    fault = damage(dumps, found.judgement) or _leak_in_other_order(series, seen, found.judgement)
    suspects = [
        with_pointers(dumps, seen, *each) for each in zip(found.suspects, found.candidates, strict=True)
    ]
    fixed = len(suspects) if all_fixes else sum(each.trend == "steady" for each in suspects[:_MOST_FIXES])
    report = LeakReport(
        *(fault or found.judgement),
        dumps=[dump.label for dump in dumps],
        heap_objects=[dump.facts["reachable_objects"] for dump in dumps],
        heap_bytes=[dump.facts["reachable_bytes"] for dump in dumps],
        heap_used_bytes=[dump.facts["used_bytes"] for dump in dumps],
        suspects=with_fixes(last, suspects[:fixed]) + suspects[fixed:],
        stopped_growing=[
            Accumulation(each.path, each.counts[-1] or 0, each.bytes[-1] or 0)
            for each in found.set_aside
            if each.cause == "stopped" and each.evidence.unit == "objects"
        ][:_MOST_NOTED],
        large_but_steady=_steady(piles, found),
        warnings=[
            *series.warnings,
            *(f"{dump.label}: {warning}" for dump in dumps for warning in dump.warnings),
            *[f"Turnover can pass for growth here: objects cannot be followed, as {unfollowed}."]
            * bool(unfollowed),
            *overstated(seen, suspects, _MODEL),
        ],
        set_aside=found.set_aside,
        has_faulty_input=fault is not None,
    )
    return enriched(report, dumps)


def _diagnose(dumps: Sequence[LoadedDump]) -> tuple[Observations, Diagnosis, str | None]:
    seen = observe(dumps)
    survivals, unfollowed = follow_growth(dumps, worth_following(seen, _MODEL))
    return seen, diagnose(seen, survivals, _MODEL), unfollowed


def _leak_in_other_order(series: Series, seen: Observations, judgement: Judgement) -> Judgement | None:
    """A glob gives `after`, `before`, `during`, and in that order a leak looks like a heap that shrank."""
    if judgement.verdict == "leak" or series.is_order_known or len(series.dumps) < 3:
        return None
    rising = [
        [series.dumps[at] for at in order] for order in rising_orders(seen, _MODEL)[:_MOST_OTHER_ORDERS]
    ]
    for names, order in {names_of(order): order for order in [*series.other_orders, *rising]}.items():
        if _diagnose(order)[1].judgement.verdict == "leak":
            return wrong_order(names)
    return None


def _steady(piles: list[Row], found: Diagnosis) -> list[Accumulation]:
    grown = [finding.growth.entry.path for each in found.candidates for finding in each.findings]
    grown += [each.path for each in found.set_aside]
    steady = [row for row in piles if not any(_is_nested(row["path"], path) for path in grown)]
    largest = sorted(steady, key=lambda row: -row["bytes"])[:_MOST_NOTED]
    return [Accumulation(row["path"], row["objects"], row["bytes"]) for row in largest]


def _is_nested(first: str, second: str) -> bool:
    return first == second or first.startswith(second + ARROW) or second.startswith(first + ARROW)
