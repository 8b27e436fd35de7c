"""Peaks, in the words that the terminal and the report share."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from heapgraph import LeakReport
from heapgraph.api.leaks import Peak
from heapgraph.cli.render.layout import fields, line
from heapgraph.cli.render.words import short_site, signed_size, size
from heapgraph.common.frames import file_of, is_own, method_of, own_place, place_of
from heapgraph.common.sizes import duration
from heapgraph.diagnosis.report import Suspect

_MAX_HEADLINES = 2
_MAX_MENTIONED = 3
_WHAT = {
    "live": ("alive", "all of it at once"),
    "garbage": ("garbage", "made faster than it is collected"),
    "native": ("native", "outside Ruby's objects, and freed only when they are collected"),
}


def headlined(report: LeakReport, explain: bool = False) -> list[Peak]:
    return report.peaks if explain else [peak for peak in report.peaks if peak.is_large][:_MAX_HEADLINES]


def peak_leads(report: LeakReport) -> bool:
    """Whether a peak is the larger trouble: it killed the process, or is more than an hour of all leaks."""
    peaks = headlined(report)
    leaked = sum(each.bytes_per_hour or 0 for each in report.suspects if each.trend == "steady")
    return bool(peaks) and (peaks[0].is_fatal or report.verdict != "leak" or peaks[0].rise_bytes > leaked)


def peak_blocks(peaks: Sequence[Peak]) -> Iterator[RenderableType]:
    for peak in peaks:
        yield line(("PEAK", "bold magenta"), "  ", (rise_words(peak), "bold"))
        yield fields(
            (label, line((words, "green" if label == "made at" else ""))) for label, words in details(peak)
        )
        yield Text()


def also_peaks(report: LeakReport, explain: bool) -> Iterator[tuple[str, Text]]:
    shown = headlined(report, explain)
    if others := [peak for peak in report.peaks if peak not in shown]:
        more = f", and {len(others) - _MAX_MENTIONED} more" if len(others) > _MAX_MENTIONED else ""
        yield (
            "Also peaks" if shown else "Small peaks",
            line(", ".join(map(_mention, others[:_MAX_MENTIONED])) + more),
        )


def rise_words(peak: Peak) -> str:
    """Such as "+690 MB in 48 s, to 930 MB, in ReportsController#export"."""
    took = duration(peak.seconds) if peak.seconds >= 1 else "under a second"
    work = f", in {peak.name}" if peak.name else ""
    end = "; the process was killed on the way up" if peak.is_fatal else _repeats(peak)
    return f"{signed_size(peak.rise_bytes)} in {took}, to {size(peak.rss_bytes)}{work}{end}"


def details(peak: Peak) -> list[tuple[str, str]]:
    label, meaning = _WHAT[peak.kind]
    rows = [
        ("made at", _place_words(peak)),
        (label, _contents(peak) or f"probably {meaning}; there was no time or room for a dump"),
    ]
    if peak.holder:
        rows.append(("held by", _holder_words(peak)))
    rows.append(("remedy", peak.remedy.summary))
    if peak.dump:
        share = min((peak.dump_rise_bytes or 0) / peak.rise_bytes, 1)
        rows.append(("dump", f"{peak.dump}, taken at {share:.0%} of the rise"))
    return rows


def fed_by_words(suspect: Suspect) -> str:
    """Such as "InvoiceJob (90%), MailJob (10%)"."""
    return ", ".join(f"{each.name} ({each.share:.0%})" for each in suspect.fed_by[:_MAX_MENTIONED])


def _mention(peak: Peak) -> str:
    where = peak.name or (short_site(peak.app_line) if peak.app_line else "unnamed work")
    return f"{where} {signed_size(peak.rise_bytes)}{_repeats(peak)}"


def _repeats(peak: Peak) -> str:
    return f" ({len(peak.times)} times)" if len(peak.times) > 1 else ""


def _frames(peak: Peak) -> list[str]:
    return next((stack.frames for stack in peak.stacks if own_place(stack.frames) == peak.app_line), [])


def _place_words(peak: Peak) -> str:
    frames = _frames(peak)
    if not frames:
        return "not seen: it was over between two looks, or no thread stood out"
    if not peak.app_line:
        return f"{short_site(place_of(frames[0]))}, with no line of the application's in its stack"
    callers = (
        place_of(frame) for frame in frames if is_own(file_of(frame)) and place_of(frame) != peak.app_line
    )
    caller = next(callers, None)
    place = short_site(peak.app_line) + ("" if peak.is_line_exact else " or just before")
    return place + (f", called from {short_site(caller)}" if caller else "")


def _contents(peak: Peak) -> str:
    if not peak.dump:
        return ""
    meaning = _WHAT[peak.kind][1]
    if peak.kind == "native":
        owners = ", ".join(f"{each.objects:,} dead {each.class_name}" for each in peak.classes)
        return (
            f"{owners}; their memory is {meaning}"
            if owners
            else "outside Ruby's objects, and no dead object owns it"
        )
    listed = "; ".join(f"{each.objects:,} {each.class_name}, {size(each.bytes)}" for each in peak.classes)
    return listed if peak.kind == "live" else f"{listed}: {meaning}"


def _holder_words(peak: Peak) -> str:
    """A value that a call is still building lies on the stack under no name."""
    holder = peak.holder or ""
    if not holder.startswith(("Thread →", "Fiber →")):
        return holder
    # Methods in C and blocks have the line too, and the method that it stands in comes last.
    at_line = [frame for frame in _frames(peak) if place_of(frame) == peak.app_line]
    method = method_of(at_line[-1]).rpartition(" in ")[2].strip("?") if at_line else None
    return f"{holder}, on the thread's stack" + (f" in {method}" if method and method[0] != "<" else "")
