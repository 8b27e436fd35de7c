"""Finds the entry that best explains a growth. It adds words to a report, and never changes its verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from heapgraph.common.notation import ARROW
from heapgraph.diagnosis.remedies.catalog import Entry
from heapgraph.diagnosis.report import LeakReport, Remedy, SetAside, Suspect

Texts = dict[str, list[str]]  # by condition: the texts in which its pattern is looked for
_PRECEDENCE = ("holders", "known", "yours")


def with_remedies(report: LeakReport, entries: Sequence[Entry]) -> LeakReport:
    harmless = [entry for entry in entries if entry.is_harmless]
    # What is only large, such as a table made at boot, has nothing to be fixed.
    return replace(
        report,
        suspects=[
            replace(
                each,
                remedy=_best(
                    _of_suspect(each, report.suspects),
                    harmless if each.trend == "large" else entries,
                    each.remedy,
                ),
            )
            for each in report.suspects
        ],
        set_aside=[replace(each, remedy=_best(_of_set_aside(each), harmless)) for each in report.set_aside],
    )


def _best(texts: Texts, entries: Iterable[Entry], own: Remedy | None = None) -> Remedy | None:
    """Users' entries come first, then known leaks, a suspect's `own`, and kinds of holder; then most conditions."""
    fitting = [
        ((_PRECEDENCE.index(entry.origin), len(match), not entry.is_harmless), entry)
        for entry in entries
        for match in entry.matches
        if all(any(map(pattern.search, texts.get(name, ()))) for name, pattern in match.items())
    ]
    if not fitting:
        return own
    _, entry = max(fitting, key=lambda each: each[0])
    known = None if entry.origin == "holders" else entry.name
    if own and not known:
        return own
    return Remedy(entry.remedy, known, entry.why, entry.source, entry.is_harmless)


def _of_suspect(suspect: Suspect, suspects: Sequence[Suspect]) -> Texts:
    holds = [*suspect.via, suspect.class_name] if suspect.grows_by == "number" else []
    steps = suspect.path.split(ARROW)
    return {
        "kind": [holder.kind for holder in suspect.holders[:1]],
        # The first text has no names of variables, so the same pattern fits dumps with and without them.
        "holder": [
            ARROW.join(steps[: len(steps) - len(holds)]),
            *(holder.path for holder in suspect.holders[:1]),
        ],
        "holds": holds,
        "path": [suspect.path],
        "site": [
            *(site.site for site in suspect.sites),
            *(holder.site for holder in suspect.holders[:1] if holder.site),
            *suspect.blocks,
        ],
        "sample": ["\n".join(suspect.samples)],
        "trend": [suspect.trend],
        "sign": suspect.signs,
        "beside": [each.class_name for each in suspects if each is not suspect],
    }


def _of_set_aside(aside: SetAside) -> Texts:
    return {"path": [aside.path], "holds": [aside.class_name]}
