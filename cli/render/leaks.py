"""The verdict and its suspects, as text and as rows."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.console import Group, RenderableType
from rich.text import Text

from heapgraph import LeakReport
from heapgraph.cli.render import recording
from heapgraph.cli.render.evidence import aside_lines, evidence_rows, explained_aside, share_words
from heapgraph.cli.render.layout import fields, line, under
from heapgraph.cli.render.memory import memory_lines
from heapgraph.cli.render.peaks import also_peaks, fed_by_words, headlined, peak_blocks, peak_leads
from heapgraph.cli.render.remedies import freed_rows, remedy_rows
from heapgraph.cli.render.stacks import stack_words
from heapgraph.cli.render.words import (
    plural,
    quoted,
    sample_address,
    series_words,
    short_site,
    signed_size,
    size,
)
from heapgraph.common.notation import ARROW, length_unit, of_length
from heapgraph.common.rows import Row, Rows
from heapgraph.common.sizes import duration
from heapgraph.diagnosis.recording_report import Recording
from heapgraph.diagnosis.report import CALL_CACHES, Accumulation, Holder, Observed, ProcessReport, Suspect

COMMAND_WIDTH = 100
_MAX_SUSPECTS = 5
_MAX_HOLDERS = 4
_MAX_IF_HEALTHY = 2  # lines of what was set aside
_UNEVEN = 2  # the ratio of the largest step to the smallest, beyond which their mean would mislead
_TAGS = {
    "steady": "LEAK",
    "slowing": "SLOWING",
    "started": "NEW",
    "grew": "GREW",
    "arriving": "ARRIVING",
    "large": "LARGE",
}
_VERDICTS = {
    "leak": ("leak", "bold red"),
    "none": ("no leak", "bold green"),
    "unknown": ("unknown", "bold yellow"),
}
_FINALIZER = "Each stays for as long as its object does, and for ever if it refers to that object."
_EXPLANATIONS = {
    "finalizer": f"finalizers (ObjectSpace.define_finalizer). {_FINALIZER}",
    "probable finalizer": "probably finalizers (ObjectSpace.define_finalizer), which this Ruby leaves out of "
    f"its dumps. {_FINALIZER}",
    "sleeping thread": "the VM, which keeps every thread until it ends, even while it sleeps or waits",
    "symbol table": "the symbol table. These are the names of symbols, which never die once they have named a "
    "method, a variable or a thread-local",
    "native": "memory that C code took from malloc and never freed, which no Ruby object reports",
    "at_exit handler": "the VM's list of at_exit handlers",
}
NO_LINE = {
    "no hunt": "not in a dump; `heapgraph hunt` finds the line that adds to the holder",
    "no search": "not recorded: the agent samples only a few large containers; `heapgraph hunt` tries others",
    "no tracking": "not seen: the agent could not track the holder, as a warning says",
    "no time": "not seen: the time ran out before the holder could be watched; pass a longer --for",
    "no holder": "not seen: the holder has no size to read, and no allocation site to watch",
    "not watched": "not seen: no code was watched for this suspect",
    "no addition": "not seen: nothing was added while the holder was watched",
    "unseen code": "not seen: it grew outside the watched methods, as in C code or at a script's top level",
    "several callers": "not seen: the samples do not show which caller of the allocating line keeps the objects",
    "no profile": "not seen: it takes `heapgraph hunt --native`, with jemalloc 5.3 and a C compiler",
    "few samples": "not certain: the samples show no single line whose memory stays; pass a longer --for",
    "no ruby stack": "not seen: Ruby's stack could not be read there, as on a library's own thread",
}
_NOTES = {
    "local variable": "in a method that is still running",
    "thread-local": "a thread-local, or a variable on the thread's stack",
    "global variable": "a global variable",
    "chain": "through a chain of links",
    "method table": "its method table: methods are defined and never removed",
    "constant table": "its constants or variables",
    CALL_CACHES: "the VM's caches for calls of its methods",
    "C container": "which only C code can reach",
    "many objects": "one of many",
    "VM table": "a table of the VM",
}


def leak_text(report: LeakReport, explain: bool = False) -> RenderableType:
    """The answer opens with the verdict. A healthy answer takes a few lines, unless `explain` asks for all."""
    if not report.processes:
        return _process_text(report, explain)
    parts: list[RenderableType] = []
    for process in recording.as_shown(report).processes:
        name = f"Process {process.pid}" if process.pid else "Process"
        what = process.command[:COMMAND_WIDTH] or ", ".join(process.leaks.dumps)
        words = [(name, "bold"), (f"  {what}{recording.life_words(process)}", "")]
        if not parts:
            parts.append(_process_text(process.leaks, explain, line(*words)))
        elif process.is_bystander and not explain:
            parts.append(line(*words, ("  idle or short-lived, and not judged", "dim")))
        elif process.leaks.verdict == "none" and not (explain or process.leaks.peaks):
            parts.append(line(*words, ("  no leak", "green")))
        else:
            parts += [Text(), _process_text(process.leaks, explain, line(*words))]
    if report.recording:
        rows = [(label, line(words)) for label, words in recording.recording_rows(report)]
        parts = [*_deaths(report.recording), *parts, Text(), fields(rows, indent=0)]
    return Group(*parts)


def _deaths(found: Recording) -> Iterator[RenderableType]:
    if found.killed:
        yield line(("KILLED", "bold red"), " ", (recording.killed_words(found), "bold"))
        if rows := recording.death_rows(found):
            yield fields((count, line(words)) for count, words in rows)
        yield Text()


def _process_text(report: LeakReport, explain: bool, process: Text | None = None) -> RenderableType:
    opening = [
        ("Verdict", line(_VERDICTS[report.verdict], f" ({report.confidence} confidence). {report.reason}"))
    ]
    if report.observed and report.verdict != "none":  # the reason for `none` has these figures
        opening.append(("Watched", line(observed_words(report.observed, bool(report.suspects)))))
    parts: list[RenderableType] = [fields(opening, indent=0), *([process] if process else [])]
    shown = report.suspects if explain else report.suspects[:_MAX_SUSPECTS]
    peaks = [*peak_blocks(headlined(report, explain))]
    if peak_leads(report):
        parts, peaks = [*peaks, *parts], []
    for suspect in shown:
        parts += [Text(), _headline(suspect, report), fields(_details(suspect, explain))]
    if hidden := len(report.suspects) - len(shown):
        parts += [Text(), line(f"and {plural(hidden, 'smaller suspect')}; --explain lists them")]
    if shown or explain:
        parts.append(Text())
    parts += peaks
    if explain:
        parts += explained_aside(report.set_aside)
    return Group(*parts, fields(_notes(report, explain), indent=0))


def observed_words(observed: Observed, has_suspects: bool) -> str:
    """A suspect may be slower than the slowest leak that is sure to show."""
    least = observed.least_bytes_per_hour
    which = "any other" if has_suspects else "any"
    slowest = f"; {which} steady leak of {size(least)} an hour or more would have shown" if least else ""
    return f"for {duration(observed.seconds)}{slowest}"


def _notes(report: LeakReport, explain: bool) -> Iterator[tuple[str, Text]]:
    is_brief = report.verdict == "none" and not explain
    yield from also_peaks(report, explain)
    if not explain:
        yield from under("Set aside", aside_lines(report.set_aside, _MAX_IF_HEALTHY if is_brief else None))
    if not is_brief:
        yield from under("Large but not growing", map(_accumulation, report.large_but_steady))
    if report.dumps:
        yield (
            "Heap",
            line(series_words(report.heap_used_bytes, size), f" in use, in {', '.join(report.dumps)}"),
        )
        remedies = [each.remedy.summary for each in report.suspects[:_MAX_SUSPECTS] if each.remedy]
        yield from memory_lines(report.memory, is_brief, remedies)
    yield "To be sure", line(report.advice)


def process_rows(processes: Sequence[ProcessReport]) -> list[Row]:
    return [{"pid": process.pid, **row} for process in processes for row in leak_rows(process.leaks)]


def leak_rows(report: LeakReport) -> Rows:
    """A row for each suspect, or a single row with the verdict."""
    if report.processes:
        return Rows(process_rows(report.processes))
    columns = [
        "verdict",
        "class",
        "trend",
        "path",
        "counts",
        "bytes",
        "holders",
        "addresses",
        "sites",
        "fingerprint",
    ]
    values = [
        [
            *(report.verdict, suspect.class_name, suspect.trend, suspect.path, suspect.counts, suspect.bytes),
            "; ".join(dict.fromkeys(holder.path for holder in suspect.holders)),
            " ".join(holder.address for holder in suspect.holders if holder.address),
            "; ".join(site.site for site in suspect.sites),
            suspect.fingerprint,
        ]
        for suspect in report.suspects
    ]
    return Rows([dict(zip(columns, row, strict=False)) for row in values or [[report.verdict]]], columns)


def growth_words(suspect: Suspect) -> str:
    """Such as "+500 Login per interval (1,000 → 1,500 → 2,000), +140 KB each time"."""
    counts, sizes = suspect.counts, suspect.bytes
    if len(counts) == 1:
        return f"{counts[0]:,} {suspect.class_name}, {size(sizes[0] or 0)} with what they own"
    is_steady = suspect.trend == "steady"
    when = "per interval" if is_steady else "in the last interval" if len(counts) > 2 else "between the dumps"
    gained = signed_size(_step(sizes, is_steady))
    if suspect.grows_by == "size":
        grows = "grows" if suspect.holders[0].kind == "native" else "grows in place"
        return f"{suspect.class_name} {grows}, {gained} {when} ({series_words(sizes, size)})"
    if is_steady:
        is_even = max(_steps(sizes)) <= _UNEVEN * min(_steps(sizes))
        gained += " each time" if is_even else f" on average ({series_words(sizes, size)})"
    series = series_words(counts, "{:,}".format)
    noun = "methods" if suspect.holders[0].kind == "method table" else suspect.class_name
    return f"{_step(counts, is_steady):+,.0f} {noun} {when} ({series}), {gained}"


def holder_words(holders: Sequence[Holder]) -> str:
    """For holders that share a path."""
    first = holders[0]
    if first.kind in _EXPLANATIONS:
        return _EXPLANATIONS[first.kind]
    if first.kind == "VM table" and first.path == "(VM)":
        return "a table of the VM"
    if len(holders) > 1 and first.kind != "many objects":
        most = f" with up to {first.length:,}{length_unit(first.class_name)} each" if first.length else ""
        amount = f", {len(holders):,} of them{most}"
    else:
        amount = of_length(first.length, first.class_name)
    note = f" ({_NOTES[first.kind]})" if first.kind in _NOTES else ""
    alone = f"; emptied alone it frees {size(first.freed_bytes)}" if first.freed_bytes else ""
    return first.path + amount + note + alone


def holder_groups(suspect: Suspect) -> list[list[Holder]]:
    groups: dict[str, list[Holder]] = {}
    for holder in suspect.holders:
        groups.setdefault(holder.path, []).append(holder)
    return list(groups.values())


def _headline(suspect: Suspect, report: LeakReport) -> Text:
    is_leak = suspect.trend == "steady" and report.verdict == "leak"
    tag = _TAGS["grew" if suspect.trend == "steady" and not is_leak else suspect.trend]
    share = f"; {share_words(suspect.evidence)}" if suspect.evidence else ""
    if suspect.bytes_per_hour:
        share = f"; {signed_size(suspect.bytes_per_hour)} an hour{share}"
    return line((tag, "bold red" if is_leak else "bold yellow"), "  ", (growth_words(suspect), "bold"), share)


def _details(suspect: Suspect, explain: bool) -> Iterator[tuple[str, Text]]:
    groups = holder_groups(suspect)
    for index, group in enumerate(groups[:_MAX_HOLDERS]):
        label = "and by" if index else "held by" if suspect.grows_by == "number" else "it is"
        yield label, line(holder_words(group), "  ", (sample_address(group[0].address, len(group)), "cyan"))
    if more := suspect.holder_count - sum(map(len, groups[:_MAX_HOLDERS])):
        yield "and by", line(f"{more:,} more")
    if suspect.grows_by == "number" and suspect.via:
        yield "by way of", line(ARROW.join([*suspect.via, suspect.class_name]))
    yield from _lines_of_code(suspect)
    for index, site in enumerate(suspect.sites[:3]):
        other = f"  ({_bare(site.class_name)})" if site.class_name != suspect.class_name else ""
        yield "" if index else "allocated", line((short_site(site.site), "green"), (other, "dim"))
    if suspect.samples:
        yield "samples", line(", ".join(quoted(sample, 32) for sample in suspect.samples[:3]))
    if suspect.evidence:
        yield "because", line(suspect.evidence.summary)
        yield from evidence_rows(suspect.evidence) if explain else ()
    yield from remedy_rows(suspect.remedy)
    yield from freed_rows(suspect)
    yield "next", line((suspect.next, "bold"))


def _lines_of_code(suspect: Suspect) -> Iterator[tuple[str, Text]]:
    """The line that makes an object need not be the one that keeps it."""
    label = "called at" if suspect.holders[0].kind == "native" else "added at"
    if suspect.app_line:
        yield label, line((short_site(suspect.app_line), "green"))
        yield from under("", (line((words, "dim")) for words in stack_words(suspect)))
    elif suspect.stacks:
        yield from under(label, map(line, stack_words(suspect)))
    elif suspect.no_line:
        yield label, line((NO_LINE[suspect.no_line], "dim"))
    if suspect.fed_by:
        yield "fed by", line(fed_by_words(suspect))
    made = suspect.holders[0].site
    if made and suspect.grows_by == "number" and made != suspect.app_line:
        yield "holder made", line((short_site(made), "green"))
    yield from under("block in", (line((short_site(file), "green")) for file in suspect.blocks))


def _bare(name: str) -> str:
    """Without the brackets of "(code)", but with those of a C++ function."""
    return name.strip("()") if name.startswith("(") and name.endswith(")") and name.count("(") == 1 else name


def _accumulation(found: Accumulation) -> Text:
    return line(found.path, (f"  {found.objects:,} of them, {size(found.bytes)}", "dim"))


def _steps(series: Sequence[int | None]) -> list[int]:
    return [(after or 0) - (before or 0) for before, after in pairwise(series)]


def _step(series: Sequence[int | None], is_steady: bool) -> float:
    steps = _steps(series)
    return sum(steps) / len(steps) if is_steady else steps[-1]
