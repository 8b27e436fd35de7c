"""Gathers all that the report shows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

from heapgraph.api.flamegraphs import Flamegraph, flamegraph
from heapgraph.api.leaks import LeakReport, find_leaks
from heapgraph.api.redaction.results import without_values
from heapgraph.api.report import tables
from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import UsageError
from heapgraph.common.rows import Row
from heapgraph.common.timeline import Timeline

_DUMP_FACTS = (
    "name",
    "runtime",
    "ruby_version",
    "time",
    "reachable_objects",
    "reachable_bytes",
    "used_bytes",
    "max_generation",
)


@dataclass(frozen=True)
class HeapReport:
    leaks: LeakReport
    # Of the worst process that gave any, oldest first. All that follows is about the last of them.
    dumps: list[Row]
    holds_values: bool  # whether samples and hash keys may quote strings
    retained: Flamegraph | None  # None if no process gave a dump
    growth: Flamegraph | None  # since the first dump
    classes: list[Row]  # the largest and those that changed most, as are sites and gems
    sites: list[Row]
    gems: list[Row]
    generations: list[Row]


def report(*dumps: StoredDump, undumped: Sequence[Timeline] = ()) -> HeapReport:
    """The verdict with its evidence. `undumped` are the time lines of processes that gave no dump.

    If their graph was opened with `redact`, no string value is in it, however the dumps were loaded.
    """
    if not dumps and not undumped:
        raise UsageError("A report needs a dump.", "Give one, or three for a verdict.")
    if all(dump.store.guard.allows(dump.info) for dump in dumps):
        return _gathered(list(dumps), undumped)
    exempt = [copy(dump) for dump in dumps]
    for dump in exempt:
        dump.is_exempt = True
    return without_values(replace(_gathered(exempt, undumped), holds_values=False))


def _gathered(dumps: list[StoredDump], undumped: Sequence[Timeline]) -> HeapReport:
    leaks = find_leaks(dumps, all_fixes=True, undumped=undumped)
    names = leaks.dumps or next((each.leaks.dumps for each in leaks.processes if each.leaks.dumps), [])
    if not names:
        return HeapReport(leaks, [], False, None, None, [], [], [], [])
    ordered = [next(dump for dump in dumps if dump.label == name) for name in names]
    first, last = ordered[0] if len(ordered) > 1 else None, ordered[-1]
    is_traced = bool(last.info.traced_objects)
    traced_first = first if first and first.info.traced_objects else None
    sites, gems = tables.sites_and_gems(traced_first, last) if is_traced else ([], [])
    return HeapReport(
        leaks=leaks,
        dumps=[{fact: getattr(dump.labelled_info, fact) for fact in _DUMP_FACTS} for dump in ordered],
        holds_values=not all(dump.info.redacted for dump in dumps),
        retained=flamegraph(last),
        growth=flamegraph(last, since=first) if first else None,
        classes=tables.classes(first, last),
        sites=sites,
        gems=gems,
        generations=tables.generations(traced_first, last) if is_traced else [],
    )
