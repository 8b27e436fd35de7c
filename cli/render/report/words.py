"""Sentences that both forms of the report use. The templates escape them."""

import shlex
from dataclasses import replace

from heapgraph import HeapReport, LeakReport
from heapgraph.api.report import latest_intervals_start
from heapgraph.cli.render.evidence import share_words
from heapgraph.cli.render.leaks import NO_LINE, growth_words
from heapgraph.cli.render.leaks import observed_words as observed_words
from heapgraph.cli.render.memory import NOT_SEEN as NOT_SEEN
from heapgraph.cli.render.memory import change_words as change_words
from heapgraph.cli.render.memory import label as label
from heapgraph.cli.render.memory import native_words as native_words
from heapgraph.cli.render.memory import pinning_words as pinning_words
from heapgraph.cli.render.peaks import headlined
from heapgraph.cli.render.remedies import freed_words
from heapgraph.cli.render.words import signed_size, size
from heapgraph.common.sizes import duration
from heapgraph.diagnosis.report import Evidence, ProcessReport, Suspect

_TRENDS = {
    "steady": "keeps growing",
    "slowing": "grows more slowly",
    "started": "began to grow",
    "grew": "grew",
    "arriving": "still arriving",
    "large": "large",
}


def headline(leaks: LeakReport) -> str:
    if leaks.recording and (killed := leaks.recording.killed):
        causes = {each.cause for each in leaks.recording.deaths}
        by = " and ".join(f"a {cause}" for cause in ("leak", "peak") if cause in causes)
        who = "A process was" if killed == 1 else f"{killed:,} processes were"
        return f"{who} killed" + (f" by {by}" if causes <= {"leak", "peak"} else "")
    if leaks.verdict != "leak" and (peaks := headlined(leaks)):
        rise = size(peaks[0].rise_bytes)
        if peaks[0].is_fatal:
            return f"Killed during a rise of {rise}"
        return f"A peak of {rise}" + (", and no leak" if leaks.verdict == "none" else "")
    if leaks.verdict == "unknown":
        return "One dump cannot show a leak" if len(leaks.dumps) == 1 else "It is not known whether it leaks"
    if leaks.verdict == "none":
        return "No leak in the Ruby heap"
    leaking = sum(each.leaks.verdict == "leak" for each in leaks.processes)
    if len(leaks.processes) < 2 or leaks.recording:
        return "This process leaks"
    return f"{leaking} of {len(leaks.processes)} processes {'leaks' if leaking == 1 else 'leak'}"


def process_name(process: ProcessReport) -> str:
    return f"Process {process.pid}" if process.pid else "Process"


def process_verdict(process: ProcessReport) -> str:
    if process.is_bystander:
        return "idle or short-lived, and not judged"
    leaks = process.leaks
    return f"{'no leak' if leaks.verdict == 'none' else leaks.verdict} ({leaks.confidence} confidence)"


def no_line(suspect: Suspect) -> str | None:
    return NO_LINE[suspect.no_line] if suspect.no_line else None


def trend(suspect: Suspect) -> str:
    return _TRENDS[suspect.trend]


def growth(suspect: Suspect) -> str:
    is_in_place = suspect.grows_by == "size" and len(suspect.counts) > 1
    noun = "" if is_in_place else "object" if suspect.counts == [1] else "objects"
    rate = f"; {signed_size(suspect.bytes_per_hour)} an hour" if suspect.bytes_per_hour else ""
    return growth_words(replace(suspect, class_name=noun)).lstrip() + rate


def share(evidence: Evidence, suspect: Suspect, leaks: LeakReport) -> str:
    """Such as "47% of the growth of the heap in use from dump 1 to 3"."""
    is_native = suspect.holders[0].kind == "native"
    first = leaks.dumps[0] if is_native else latest_intervals_start(leaks)
    whole = "RSS" if is_native else "the heap in use"
    return f"{share_words(evidence)} of {whole} from dump {first} to {leaks.dumps[-1]}"


def readings(report: HeapReport, suspect: Suspect, leaks: LeakReport) -> str | None:
    """The sizes that a verdict quotes need not be those in any dump."""
    for row in report.followed:
        if (row["dump"], row["fingerprint"]) == (leaks.dumps[-1], suspect.fingerprint):
            several = "all its holders together" if row["is_whole"] else "some of its holders together"
            return (
                f"{row['sizes'][0]:,} → {row['sizes'][1]:,} is the size of "
                f"{several if suspect.holder_count > 1 else 'its holder'}, read in the running process for "
                f"{duration(row['seconds'])}. All other figures here were read in the dumps."
            )
    return None


def next_command(report: HeapReport, suspect: Suspect) -> str:
    """With the dump's file for its name, so that it also runs where the dump is not loaded."""
    for heap in report.heaps:
        if suspect.next.startswith("heapgraph why ") and suspect.next.endswith(
            label := f" {shlex.quote(heap.dump)}"
        ):
            return f"{suspect.next.removesuffix(label)} {shlex.quote(heap.file)}"
    return suspect.next


def browser_commands(report: HeapReport) -> list[str]:
    """The Cypher in the cards knows the dumps by these names."""
    shown = {dump["name"] for dump in report.dumps}
    files = [each for each in report.files if each["dump"] in shown and each["is_loadable"]]
    loads = [shlex.join(["heapgraph", "load", each["file"], "--name", each["name"]]) for each in files]
    last = next((each["name"] for each in files if each["dump"] == report.dumps[-1]["name"]), None)
    return [*loads, shlex.join(["heapgraph", "browser", "top-paths", last or report.dumps[-1]["name"]])]


def utc(time: str) -> str:
    return f"{time[:19].replace('T', ' ')} UTC"


def fix(suspect: Suspect) -> str:
    if suspect.holders[0].kind == "native":
        return "Nothing that has leaked already: only a restart frees that. A fix ends the growth."
    if suspect.freed_objects == 0:
        return "Nothing, by emptying its holders: something else holds the same objects."
    if freed := freed_words(suspect):
        return f"{freed}."
    whose = "it uses" if suspect.grows_by == "size" else "they own"
    return f"It would free about the {size(suspect.bytes[-1] or 0)} that {whose} (an estimate)."


def privacy(report: HeapReport, form: str = "html") -> str:
    has_source = bool(report.sources) and form != "markdown"
    if report.holds_values:
        return (
            "This report may hold string values from the process, as samples and as hash keys in paths"
            f"{', and it quotes source code' if has_source else ''}. "
            "Make it with --redact before you share it widely."
        )
    if has_source:
        return "This report holds no string values, but quotes source code. Make it with --redact to leave that out."
    return "This report holds no string values. It does name classes, methods and source files."
