"""The sentences that results carry, made from typed reasons. Nothing reads them back."""

from collections.abc import Sequence

from heapgraph.common.sizes import duration, signed_size, size
from heapgraph.common.timeline import RECORDING, WATCHING_SOURCES
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory.causes import LineGrowth
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.diagnosis.reasons import NoIdentity, Reason
from heapgraph.diagnosis.report import Observed

# Each completes "because ...". `course` is such as "500 → 900 in 40 s".
_BECAUSE = {
    "rose live": "its size rose steadily, {course}",
    "rose in bursts": "its size rose in {bursts} bursts and never fell, {course}",
    "rose despite removals": "its size rose steadily, {course}",
    "backlog": "entries leave more slowly than they arrive, and its size rose steadily, {course}",
    "under a limit": "it grows at a steady rate, but {name} = {value:,} may bound it",
    "may evict": "it keeps growing, but {line} evicts by size or age, so it may not be full yet",
    "filled once": "each object got one entry, as a lazily filled cache does",
    "uneven first use": "{what}, though it grows at a steady rate",
    "methods in a burst": "these methods were defined in one burst, as on first use",
    "few and fewer": "it gains few objects, and fewer than before",
    "slowed live": "its size rose ever more slowly, {course}",
    "slowing": "its gain is shrinking",
    "paused": "it keeps all that it gained, and a pause of {rest} does not show that it has stopped",
    "rose with turnover": "its entries come and go, but its size rose steadily, {course}",
    "some stay": "most objects come and go, but some stay each time",
    "larger copies": "its objects are replaced, but by larger ones each time",
    "no identity": "its count rises, but after a compaction the dumps do not show whether it keeps its objects",
    "one interval": "one interval cannot tell a leak from warm-up",
    "faint": "it grows at a steady rate, but too little to be sure of",
    "was larger": "it is rising, but has been larger before",
    "started": "it began to grow only lately",
    "arriving": "",
    "large": "",
    "follows traffic": "its entries come and go, and its size only follows the traffic",
    "filled up": "it filled up, and its size now stays at about {last:,}",
    "moves in a range": "its size moved between {low:,} and {high:,} for {seconds}",
    "stopped": "it did not grow in the last interval",
    "slight": "too little to show a trend",
    "late and few": "it gained a few objects, in the last interval only",
    "dump text": "it is the text of an earlier dump, not yet collected",
    "agent": "heapgraph's own work in the process adds as much",
    "in flight": "it belongs to work that was under way during the dump",
    "fixed length": "it fills the slots of a container whose length stays {length:,}",
    "one for each owner": "each of {owners:,} owners gets a single object",
    "reparented": "these objects existed before, under another holder",
    "rewritten": "it was emptied and filled again",
    "thinly spread": "its total changes little, among objects that come and go",
    "replaced": "its objects come and go: {still_held:,} of the first dump's {first_held:,} are still held",
    "released": "it gained {arrived:,} objects and released nearly as many",
    "first use": "{what}",
    "method names": "a table of the VM, which gains the names of new methods",
    "vm table": "a table of the VM, which grows beside a suspect",
    "weak": "weak references, which keep nothing alive and only follow what something else holds",
}
_NO_IDENTITY: dict[NoIdentity, str] = {
    "runtime": "this runtime gives an object another address in each dump",
    "compacted": "the heap was compacted between the dumps",
    "no tables": "somebody else loaded these dumps, and has their parsed tables",
}
_MORE_TRAFFIC = "Send it the requests or jobs under which it grows, and try again meanwhile."
_LONGER = {"hunt": "Hunt for longer, with --for.", RECORDING: "Record for longer, and read the folder again."}
_FOR_A_RECORDING = {
    "confirmed leak": "After a fix, read a new recording.",
    "killed": "If memory ran out, the kernel's log or the pod's status says so.",
    **dict.fromkeys(("too few dumps", "one dump", "idle", "growth after the last dump"), _LONGER[RECORDING]),
    **dict.fromkeys(("no growth", "no growth in one interval"), "A slower leak takes a longer recording."),
}
_LARGE_CACHE = "A large cache that is not full yet would look the same."


def because(reason: Reason) -> str:
    """Why a growth is a suspect, or why it is not."""
    figures = reason.figures
    match reason.kind:
        case "steady":
            return _pace_words(figures["kept_up"])
        case "rose in every interval":
            return f"it rose in all {figures['intervals']} intervals, and {because(figures['pace'])}"
        case "beside a leak":
            return f"{because(figures['own'])}; look again once the leak is mended"
        case "levelled off":
            verb = "stayed" if figures["first"] == figures["last"] else "levelled off"
            return f"its size {verb} at {figures['last']:,} in {duration(figures['seconds'])} of readings"
    words: dict[str, str] = {name: duration(figures[name]) for name in ("seconds", "rest") if name in figures}
    if "first" in figures:
        words["course"] = f"{figures['first']:,} → {figures['last']:,} in {words['seconds']}"
    return _BECAUSE[reason.kind].format(**figures | words)


def no_identity_warning(cause: NoIdentity) -> str:
    return f"Turnover can pass for growth here: objects cannot be followed, as {_NO_IDENTITY[cause]}."


def recording_warnings(unsure: int, damaged_lines: int) -> list[str]:
    warnings = []
    if unsure:
        warnings.append(
            f"The recording is a copy, and {unsure:,} of its processes stop with no last word. They count as running "
            "when it was made. If it was made later, they were killed: read it in place, or with --via, to know."
        )
    if damaged_lines:
        warnings.append(f"{damaged_lines:,} damaged lines of the recording were skipped.")
    return warnings


def verdict_words(
    reasons: Sequence[Reason], observed: Observed | None, memory: MemoryReport | None, source: str
) -> tuple[str, str]:
    """The evidence for a verdict, and what would settle the matter. `source` is that of the time line."""
    evidence, advice = _words(reasons[0], observed, memory, source)
    if source != RECORDING:
        return evidence, advice
    if reasons[0].kind == "killed" and reasons[1:]:
        before = _words(reasons[1], observed, memory, source)[0]
        evidence = f"The process was killed. Before that, {before[0].lower()}{before[1:]}"
    return evidence, _FOR_A_RECORDING.get(reasons[0].kind, advice)


def _words(
    reason: Reason, observed: Observed | None, memory: MemoryReport | None, source: str
) -> tuple[str, str]:
    figures = reason.figures
    longer = _LONGER.get(source, "Take another dump after as much work again, and add it.")
    match reason.kind:
        case "partial dump":
            return (
                f"The dump {figures['dump']} is partial, so its counts are too low.",
                "Take that dump again.",
            )
        case "lost records":
            return (
                f"The dump {figures['dump']} has lost records, and one of them may be a holder that grows.",
                "Copy the file as Ruby wrote it. A log cuts long lines, and a large holder has the longest.",
            )
        case "other order":
            return (
                f"Nothing in the dumps shows their order, and in the order {figures['names']} they show a leak.",
                "Give the oldest first. If this order was right, number the files, and their order is trusted.",
            )
        case "confirmed leak":
            return (
                "It grew for as long as it was watched, and no code was found that removes entries from it.",
                "After a fix, hunt again.",
            )
        case "leak":
            return _leak_words(reason, is_watched=source in WATCHING_SOURCES)
        case "native leak":
            return (
                "Native memory grows steadily, and Ruby's objects do not account for it.",
                "A cache in C that is still filling looks the same, so see whether it goes on.",
            )
        case "killed":
            rss = f", at {size(figures['rss_bytes'])}" if figures["rss_bytes"] else ""
            return (
                f"The process was killed after {duration(figures['seconds'])}{rss}, so its end was not seen.",
                "If memory ran out, the kernel's log says so. Give it more memory, or a shorter --every.",
            )
        case "too few dumps":
            return _too_few_words(reason)
        case "one dump":
            return (
                "One dump shows what is large, not what grows.",
                "Take two more dumps of the same process, with work in between, and give all three.",
            )
        case "two dumps":
            return "Something grew, but one interval cannot tell a leak from warm-up.", longer
        case "unsettled growth" | "slight growth" | "bounded growth":
            return _doubt_words(figures["cause"]), longer
        case "idle":
            when = "in the last interval" if figures["has_ceased"] else "between the dumps"
            work = f"it allocated {figures['work']:,} objects {when}"
            return f"The process had almost no traffic: {work}.", _MORE_TRAFFIC
        case "unreachable growth":
            return (
                "Objects pile up that no GC root in the dumps reaches, so their holder is missing from them.",
                "Take the dumps again, each after GC.start, and check that no line is lost on their way.",
            )
        case "diffuse growth":
            return (
                "The heap as a whole has grown, but no single holder stands out.",
                "`heapgraph diff --by class` shows what grew. A later dump makes the growth stand out more.",
            )
        case "growth outside the heap":
            growth: LineGrowth = figures["growth"]
            findings = memory.findings if memory and growth.line != ledger.NATIVE else []
            return (
                f"Ruby's objects do not leak, but memory outside them grew: {_line_words(growth)}.",
                next((each.advice for each in findings if each.line == growth.line), longer),
            )
        case "slowing outside the heap":
            return (
                "Ruby's objects do not leak. Memory outside them still grows, but more slowly: "
                f"{_line_words(figures['growth'])}.",
                f"Warm-up levels off, and a native leak goes on. {longer}",
            )
        case "growth after the last dump":
            grown = [
                f"a {each.class_name} has reached {each.entries:,} entries" for each in figures["containers"]
            ]
            what = grown[0] if grown else f"RSS rose by {size(figures['rss_bytes'])}"
            return f"After the last dump {what}, and no dump shows why.", "Hunt again, to the end."
    if observed and observed.least_bytes_per_hour:
        return (
            f"Nothing leaked faster than {size(observed.least_bytes_per_hour)} an hour "
            f"in {duration(observed.seconds)} under traffic.",
            "A slower leak, or a job that did not run meanwhile, takes a longer hunt.",
        )
    return (
        f"No collection grew steadily. Growth under {figures['objects']} objects and {size(figures['bytes'])} "
        "is ignored.",
        "If the process still grows, leave more work between the dumps.",
    )


def _pace_words(kept_up: float) -> str:
    if round(kept_up, 2) >= 1:
        return "it grows at a steady rate"
    return f"its gain is {kept_up:.0%} of the previous interval's, as uneven traffic would explain"


def _leak_words(reason: Reason, is_watched: bool) -> tuple[str, str]:
    cause: Reason = reason.figures["cause"]
    if cause.kind == "backlog":
        return (
            "Entries leave it more slowly than they arrive, so its backlog grows without bound.",
            "See whether it drains when the traffic falls.",
        )
    if cause.kind == "rose despite removals":
        lines = cause.figures["lines"]
        if cause.figures["releases"]:
            removal = "Entries do leave it, but not all of them."
        else:
            removal = f"{lines[0]} can remove entries, but none was seen to leave."
        return f"It grew for as long as it was watched. {removal}", _LARGE_CACHE
    if cause.kind == "rose live":
        return "It grew between the dumps, and went on at a steady pace while it was watched.", _LARGE_CACHE
    *_, before, latest = reason.figures["steps"]
    # A stale slot on a stack may own one object, so a step that is smaller by one has not shrunk.
    manner = (
        "at a pace that varies as traffic does" if before - latest > 1 else "with no sign of levelling off"
    )
    settle = "" if is_watched else " If the holder has a limit, add a later dump."
    return f"It keeps growing over {reason.figures['dumps']} dumps, {manner}.", _LARGE_CACHE + settle


def _too_few_words(reason: Reason) -> tuple[str, str]:
    taken = f"{reason.figures['dumps']} of the 3 dumps that a verdict needs"
    if reason.figures["has_exited"]:
        return f"The process ended after {taken}.", "Pass a shorter --every, or give the program more work."
    if reason.figures["is_declined"]:
        return f"Only {taken} could be taken.", "A warning says what stood in the way."
    return f"Only {taken} were taken.", "Try again, for longer."


def _doubt_words(cause: Reason) -> str:
    match cause.kind:
        case "slowing" | "slowed live":
            return "Something still grows, but more slowly: a cache filling up, or a leak with less traffic."
        case "started":
            return "Something began to grow only lately."
        case "paused":
            return "Something grew and keeps what it gained. It may have stopped, or only paused."
        case "under a limit" | "may evict":
            return "Something still grows, but looks like a cache that is not full yet."
    return "Something grew, but the evidence cannot tell whether it will stop."


def _line_words(growth: LineGrowth) -> str:
    return f"{growth.line} {', '.join(map(signed_size, growth.gains[-3:]))}"
