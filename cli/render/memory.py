"""The ledger of a process's memory, as text and as rows."""

from collections.abc import Collection, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from heapgraph import MemoryReport
from heapgraph.cli.render.layout import fields, line, under
from heapgraph.cli.render.words import plural, short_site, signed_size, size
from heapgraph.common.notation import ARROW
from heapgraph.common.rows import Rows
from heapgraph.diagnosis.memory_report import NativeSite, PinningSite

NOT_SEEN = (
    "RSS was not seen, so growth outside Ruby's objects would go unnoticed. "
    "Dumps of CRuby from `heapgraph run` or `heapgraph capture` record it."
)
_MAX_COLUMNS = 4
_MAX_CHANGES = 4
_MIN_SHARE = 0.01  # of the largest change
_MAX_SITES = 3
# A process that shares less than this of its RSS shares only libraries, and is no forked worker.
_SHARED_BEYOND_FILES = 0.1


def label(name: str) -> str:
    return name.replace("ruby", "Ruby").replace("jit", "JIT")


def memory_text(report: MemoryReport, names: Sequence[str]) -> RenderableType:
    shown = list(range(len(names)))
    shown = shown if len(shown) <= _MAX_COLUMNS else [0, *shown[1 - _MAX_COLUMNS :]]
    last = "change" if len(names) > 1 else "share"
    headings = [Column(line(heading), justify="right") for heading in (*(names[at] for at in shown), last)]
    table = Table(Column(overflow="fold"), *headings, box=None, pad_edge=False)
    for name, series in _lines(report):
        end = (
            signed_size(series[-1] - series[0])
            if len(names) > 1
            else f"{series[0] / report.rss_bytes[0]:.0%}"
        )
        table.add_row(
            label(name), *(size(series[at]) for at in shown), end, style="bold" if name == "RSS" else ""
        )
    notes = [*finding_lines(report), *under("Note", map(line, report.notes))]
    return Group(table, Text(), fields(notes, indent=0)) if notes else table


def memory_rows(report: MemoryReport, names: Sequence[str]) -> Rows:
    return Rows(
        [
            {"dump": dump, "line": name, "bytes": series[at]}
            for at, dump in enumerate(names)
            for name, series in _lines(report)
        ]
    )


def memory_lines(
    report: MemoryReport | None, is_brief: bool = False, said: Collection[str] = ()
) -> Iterator[tuple[str, Text]]:
    """What a verdict says of the process's memory. `is_brief` leaves out all advice, and `said` what stands above."""
    if report is None:
        yield "Memory", line((NOT_SEEN, "dim"))
        return
    yield "Memory", line(change_words(report))
    if not is_brief:
        yield from finding_lines(report, said)
    yield from under("Note", map(line, report.notes))


def change_words(report: MemoryReport) -> str:
    """Such as "RSS 368 MB → 383 MB: Ruby objects +14.4 MB, native +300 KB"."""
    is_series = len(report.rss_bytes) > 1
    amounts = {each.line: each.bytes[-1] - (each.bytes[0] if is_series else 0) for each in report.ledger}
    largest = sorted(filter(amounts.get, amounts), key=lambda name: -abs(amounts[name]))[:_MAX_CHANGES]
    largest = [name for name in largest if abs(amounts[name]) >= _MIN_SHARE * abs(amounts[largest[0]])]
    parts = ", ".join(
        f"{label(name)} {(signed_size if is_series else size)(amounts[name])}" for name in largest
    )
    private = f" ({_span(report.private_bytes or [])} private)" if _is_forked(report) else ""
    return f"RSS {_span(report.rss_bytes)}{private}" + (f": {parts}" if parts else "")


def finding_lines(report: MemoryReport, said: Collection[str] = ()) -> Iterator[tuple[str, Text]]:
    for index, finding in enumerate(report.findings):
        advice = "" if finding.advice in said else f" {finding.advice}"
        yield (
            "And" if index else "Cause",
            line((label(finding.line), "bold"), f" {finding.summary}.{advice}"),
        )
    yield from under(
        "Pinned by",
        (
            line(
                (short_site(each.site), "green"),
                f"  {pinning_words(each)}",
            )
            for each in report.pinned_by[:_MAX_SITES]
        ),
    )
    yield from under("Allocated by", (line(native_words(each)) for each in report.native_sites[:_MAX_SITES]))


def pinning_words(site: PinningSite) -> str:
    return f"{plural(site.objects, 'survivor')} beside {size(site.bytes)} of empty slots"


def native_words(site: NativeSite) -> str:
    """Such as "onig_new in libruby.so.3.1, through String#chars, called at contact.rb:7: about +9.1 MB"."""
    place = f" ({site.line})" if site.line else ""
    parts = [f"{site.function or f'the function at {site.offset:#x}'}{place} in {site.library}"]
    if site.gem:
        parts.append(f"for the gem {site.gem}")
    if site.method:
        parts.append(f"through {site.method}")
    if site.app_line:
        parts.append(f"{'probably ' if site.is_inferred else ''}called at {short_site(site.app_line)}")
    return f"{', '.join(parts)}: about {signed_size(site.bytes[-1] - site.bytes[0])}"


def _span(series: Sequence[int]) -> str:
    return ARROW.join(map(size, [*series[:1], *series[1:][-1:]]))


def _lines(report: MemoryReport) -> list[tuple[str, list[int]]]:
    private = [("private", report.private_bytes)] if report.private_bytes else []
    return [*((each.line, each.bytes) for each in report.ledger), ("RSS", report.rss_bytes), *private]


def _is_forked(report: MemoryReport) -> bool:
    files = sum(each.bytes[-1] for each in report.ledger if each.line == "programs and files")
    rss = report.rss_bytes[-1]
    return (
        bool(report.private_bytes)
        and rss - files - (report.private_bytes or [])[-1] > _SHARED_BEYOND_FILES * rss
    )
