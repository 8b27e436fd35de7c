"""Gathers all that the report shows."""

import shlex
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from heapgraph.api.flamegraphs import Flamegraph, flamegraph
from heapgraph.api.leaks import LeakReport, find_leaks
from heapgraph.api.redaction.results import without_values
from heapgraph.api.report import tables
from heapgraph.api.report.extracts import heap_extracts
from heapgraph.api.report.source import Application, Excerpt, guilty_lines
from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import UsageError
from heapgraph.common.heap_extract import HeapExtract
from heapgraph.common.rows import Row
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.trend import latest_span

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
    gem_costs: list[Row] = field(default_factory=list)  # by who defines, where `gems` is by who allocates
    followed: list[Row] = field(default_factory=list)  # holders' sizes, as read in the running process
    heaps: list[HeapExtract] = field(default_factory=list)  # that of the last dump first
    sources: list[Excerpt] = field(default_factory=list)  # none under redaction
    files: list[Row] = field(default_factory=list)  # of all dumps that were read; `name` is the one in Cypher
    command: str = ""  # that makes this report
    made_at: str = ""
    quotes_source: bool = False  # whether `sources` were looked for


def report(
    *dumps: StoredDump,
    undumped: Sequence[Timeline] = (),
    recorded: LeakReport | None = None,
    source: Path | None = None,
    given: Sequence[str] = (),
    redact: bool | None = None,
) -> HeapReport:
    """The verdict with its evidence. `undumped` are the time lines of processes that gave no dump.

    If their graph was opened with `redact`, no string value is in it, however the dumps were loaded.
    `recorded` is the verdict on a recording, which rests on `dumps`.
    `source` is the application's folder, and `given` the files and folders as the user named them.
    """
    if not dumps and not undumped:
        raise UsageError("A report needs a dump.", "Give one, or three for a verdict.")
    application = Application(source)
    must_hide = not all(dump.store.guard.allows(dump.info) for dump in dumps)
    readable = [*map(copy, dumps)]
    for dump in readable:
        dump.is_exempt |= must_hide
    holds_values = not (redact or must_hide) and not (dumps and all(dump.info.redacted for dump in dumps))
    leaks = recorded or find_leaks(readable, all_fixes=True, undumped=undumped)
    taken = _first_seen(dumps, leaks)
    # Source holds literals, which redaction promises to keep out. A recording lacks values without being asked.
    may_quote = holds_values or bool(recorded and not (redact or must_hide))
    excerpts = [application.excerpt(place, taken) for place in guilty_lines(leaks) if may_quote]
    words = [*(given or (dump.argument for dump in dumps)), *(["--redact"] if redact or must_hide else [])]
    words += ["--source", str(source)] if source else []
    found = replace(
        _gathered(leaks, readable, holds_values),
        sources=[each for each in excerpts if each],
        quotes_source=may_quote,
        files=[_file_of(dump) for dump in dumps],
        command=shlex.join(["heapgraph", "report", *words]),
        made_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    return without_values(found) if must_hide else found


def latest_intervals_start(leaks: LeakReport) -> str:
    """The dump from which a suspect's share of the heap's growth is counted."""
    return leaks.dumps[-1 - latest_span(len(leaks.dumps))]


def _first_seen(dumps: Sequence[StoredDump], leaks: LeakReport) -> str | None:
    times = [dump.info.time or dump.info.modified_at for dump in dumps]
    return min(filter(None, [*times, leaks.rss.start if leaks.rss else None]), default=None)


def _file_of(dump: StoredDump) -> Row:
    file = str(dump.file.resolve()) if dump.file else dump.info.source
    return {"dump": dump.label, "name": dump.name, "file": file, "is_loadable": Path(file).is_file()}


def _gathered(leaks: LeakReport, dumps: list[StoredDump], holds_values: bool) -> HeapReport:
    names = leaks.leading_dumps
    if not names:
        heaps = heap_extracts(leaks, dumps, None, holds_values)
        return HeapReport(leaks, [], holds_values, None, None, [], [], [], [], heaps=heaps)
    ordered = [next(dump for dump in dumps if dump.label == name) for name in names]
    first, last = ordered[0] if len(ordered) > 1 else None, ordered[-1]
    is_traced = bool(last.info.traced_objects)
    traced_first = first if first and first.info.traced_objects else None
    sites, gems = tables.sites_and_gems(traced_first, last) if is_traced else ([], [])
    return HeapReport(
        leaks=leaks,
        dumps=[{fact: getattr(dump.labelled_info, fact) for fact in _DUMP_FACTS} for dump in ordered],
        holds_values=holds_values,
        retained=flamegraph(last),
        growth=flamegraph(last, since=first) if first else None,
        classes=tables.classes(first, last),
        sites=sites,
        gems=gems,
        generations=tables.generations(traced_first, last) if is_traced else [],
        gem_costs=tables.gem_costs(first, last),
        followed=tables.followed([dump for dump in dumps if dump.info.followed]),
        heaps=heap_extracts(leaks, dumps, last.label, holds_values),
    )
