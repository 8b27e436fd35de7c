"""Answers `leaks`, `hunt` and `run`: gathers the evidence about each process, has it judged, and reports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from heapgraph.api.leaks.fixes import with_fixes
from heapgraph.api.leaks.gathering import Gathered, gather, with_peak_heaps
from heapgraph.api.leaks.next_steps import with_next_steps
from heapgraph.api.leaks.processes import by_process
from heapgraph.api.leaks.remedies import with_remedies
from heapgraph.api.series import check_distinct
from heapgraph.api.stored import StoredDump, series_text
from heapgraph.api.timelines import timeline_of
from heapgraph.common.notation import ARROW
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis import wording
from heapgraph.diagnosis.evidence import DUMPS_FOR_A_VERDICT
from heapgraph.diagnosis.growth.observations import Observations, differences
from heapgraph.diagnosis.parameters import DEFAULTS, is_most
from heapgraph.diagnosis.peak_report import Peak
from heapgraph.diagnosis.peaks import highest_rss, rss_series
from heapgraph.diagnosis.report import CALL_CACHES, Accumulation, LeakReport, ProcessReport, Suspect
from heapgraph.diagnosis.verdict import Diagnosis, judge, rank_processes

__all__ = [
    "DUMPS_FOR_A_VERDICT",
    "Examined",
    "LeakReport",
    "Peak",
    "find_leaks",
    "report_on",
    "report_on_process",
]

# These bound what is shown and how long it takes. None bears on the verdict.
_MAX_NOTED = 3
_MAX_FIXES = 5
_MAX_ACTIVITIES = 20


class Examined(NamedTuple):
    gathered: Gathered
    diagnosis: Diagnosis


def find_leaks(
    given: Sequence[StoredDump], all_fixes: bool = False, undumped: Sequence[Timeline] = ()
) -> LeakReport:
    """What a fix frees is worked out for the worst leaks or, with `all_fixes`, for every suspect.

    `undumped` are the time lines of processes that gave no dump.
    """
    check_distinct(given)
    # A dump at a peak is no part of a series. Alone, it is a dump like any other.
    at_peaks = [dump for dump in given if dump.info.at_peak]
    if not (series := [dump for dump in given if dump not in at_peaks]) and not undumped:
        series = list(given)
    gathered = [gather(group, timeline_of(group)) for group in by_process(series)]
    gathered += [gather([], timeline) for timeline in undumped]
    gathered = [with_peak_heaps(each, at_peaks) for each in gathered]
    return report_on([Examined(each, judge(each.evidence)) for each in gathered], all_fixes)


def report_on(examined: Sequence[Examined], all_fixes: bool = False) -> LeakReport:
    """With several processes, or a time line, each is listed, and the other fields repeat the worst."""
    if not examined:
        nothing = gather([], Timeline())
        examined = [Examined(nothing, judge(nothing.evidence))]
    if len(examined) == 1 and not examined[0].gathered.evidence.timeline.records:
        return report_on_process(examined[0], all_fixes)
    examined = sorted(examined, key=lambda each: _pid(each.gathered) or 0)
    processes = [
        ProcessReport(
            _pid(gathered := examined[at].gathered),
            gathered.evidence.timeline.command,
            [str(dump.file or dump.label) for dump in gathered.used],
            report_on_process(examined[at], all_fixes),
            is_bystander,
            [str(dump.file or dump.label) for dump in gathered.at_peaks],
        )
        for at, is_bystander in rank_processes([each.diagnosis for each in examined])
    ]
    warnings = [warning for each in processes for warning in each.leaks.warnings]
    if not all(each.gathered.evidence.timeline.records for each in examined):
        count = len(examined)
        warnings.insert(
            0, f"These dumps come from {count} different processes, so each has a verdict of its own."
        )
    peaks = sorted(
        (peak for each in processes for peak in each.leaks.peaks),
        key=lambda peak: (not peak.is_fatal, -peak.rise_bytes),
    )
    return replace(
        processes[0].leaks, processes=processes, peaks=peaks, warnings=list(dict.fromkeys(warnings))
    )


def _pid(gathered: Gathered) -> int | None:
    return gathered.evidence.timeline.pid or next((dump.info.pid for dump in gathered.dumps), None)


def report_on_process(examined: Examined, all_fixes: bool) -> LeakReport:
    gathered, found = examined
    dumps, evidence, timeline = gathered.dumps, gathered.evidence, gathered.evidence.timeline
    suspects = [
        with_next_steps(dumps, evidence.heap, suspect, candidate)
        if candidate
        else replace(suspect, cypher=series_text("process-memory", *dumps))
        for suspect, candidate in zip(found.suspects, found.candidates, strict=True)
    ]
    fixed = len(suspects) if all_fixes else sum(each.trend == "steady" for each in suspects[:_MAX_FIXES])
    warnings = [
        *gathered.warnings,
        *(notice.text for notice in timeline.notices),
        *(f"{dump.label}: {warning}" for dump in dumps for warning in dump.warnings),
        *([wording.no_identity_warning(evidence.no_identity)] if evidence.no_identity else []),
        *_overstated(
            evidence.heap, [each for each, known in zip(suspects, found.candidates, strict=True) if known]
        ),
    ]
    report = LeakReport(
        found.verdict,
        found.outcome.confidence,
        *wording.verdict_words(found.reasons, found.observed, found.memory, timeline.source),
        dumps=[dump.label for dump in dumps],
        heap_objects=[dump.info.reachable_objects for dump in dumps],
        heap_bytes=[dump.info.reachable_bytes for dump in dumps],
        heap_used_bytes=[dump.info.used_bytes for dump in dumps],
        suspects=with_fixes(dumps[-1], suspects[:fixed]) + suspects[fixed:] if dumps else [],
        large_but_steady=_large_but_steady(examined),
        warnings=warnings,
        set_aside=found.set_aside,
        has_faulty_input=found.outcome.flaw == "faulty",
        memory=found.memory,
        observed=found.observed,
        ending=timeline.ending if timeline.records else None,
        proves_nothing=found.outcome.flaw is not None,
        peaks=found.peaks,
        highest_rss_bytes=highest_rss(timeline) or (max(found.memory.rss_bytes) if found.memory else None),
        rss=rss_series(timeline),
        activities=sorted(timeline.activities, key=lambda each: (-each.raised_bytes, -each.runs))[
            :_MAX_ACTIVITIES
        ],
    )
    return with_remedies(report, dumps[-1].store.progress) if dumps else report


def _overstated(seen: Observations, suspects: list[Suspect]) -> list[str]:
    """A path's bytes also jump when it becomes the owner of what another path owned before."""
    heap_steps = differences([dump.used_bytes for dump in seen.dumps])
    warnings = []
    for suspect in suspects:
        if suspect.holders[0].kind == CALL_CACHES:  # the heap in use leaves them out
            continue
        steps, noise = (
            differences([size or 0 for size in suspect.bytes]),
            DEFAULTS.heap_noise(seen.dumps[-1].used_bytes),
        )
        pairs = zip(steps, heap_steps, strict=True)
        if any(step >= noise and not is_most(max(heap_step, min(steps)), step) for step, heap_step in pairs):
            warnings.append(
                f"The bytes of {suspect.class_name} grew more than the whole heap in use. Some may be spare "
                "capacity or have had another owner before, so take that growth as an upper bound."
            )
    return warnings


def _large_but_steady(examined: Examined) -> list[Accumulation]:
    gathered, found = examined
    grown = [finding.growth.entry.path for each in found.candidates if each for finding in each.findings]
    grown += [each.path for each in found.set_aside]
    steady = [
        row for row in gathered.accumulations if not any(_is_nested(row["path"], path) for path in grown)
    ]
    largest = sorted(steady, key=lambda row: -row["bytes"])[:_MAX_NOTED]
    return [Accumulation(row["path"], row["objects"], row["bytes"]) for row in largest]


def _is_nested(first: str, second: str) -> bool:
    return first == second or first.startswith(second + ARROW) or second.startswith(first + ARROW)
