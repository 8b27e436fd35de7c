"""The evidence behind a verdict, in words: for suspects, and for what was set aside."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from heapgraph.cli.render.layout import fields, line
from heapgraph.cli.render.remedies import remedy_rows
from heapgraph.cli.render.words import plural, series_words, signed_size
from heapgraph.diagnosis.report import Evidence, SetAside

_MAX_LINES = 4


def share_words(evidence: Evidence) -> str:
    return f"{evidence.share:.0%} of the growth" if evidence.share >= 0.01 else "under 1% of the growth"


def evidence_words(evidence: Evidence) -> Iterator[tuple[str, str]]:
    steps = ", ".join(map("{:+,}".format if evidence.unit == "objects" else signed_size, evidence.steps))
    pace = "" if evidence.pace is None else f"; the latest gain is {evidence.pace:.0%} of the one before"
    yield "steps", steps + pace + (", for equal work" if pace and evidence.work else "")
    if evidence.work:
        yield "work", f"{', '.join(map('{:,}'.format, evidence.work))} objects allocated"
    if evidence.first_held is not None:
        estimate = "" if evidence.is_survival_exact else " (an estimate, without tracing)"
        yield (
            "survival",
            f"{evidence.still_held:,} of the first dump's {evidence.first_held:,} are still held{estimate}",
        )
        yield "turnover", f"{evidence.arrived:,} arrived and {evidence.released:,} were let go"
    if evidence.generations:
        yield (
            "arrival",
            f"in {evidence.arrival_generations:,} of the last {plural(evidence.generations, 'GC generation')}",
        )
    if evidence.limit:
        yield "limit", evidence.limit


def evidence_rows(evidence: Evidence) -> list[tuple[str, Text]]:
    return [(label, line(text)) for label, text in evidence_words(evidence)]


def aside_groups(set_aside: Sequence[SetAside]) -> list[tuple[SetAside, str]]:
    """For each reason: the largest that has it, and words for all of them."""
    groups: dict[str, list[SetAside]] = {}
    for each in set_aside:
        known = f" (known as {each.remedy.known})" if each.remedy else ""
        groups.setdefault(each.reason + known, []).append(each)
    return [
        (
            like[0],
            f"{_others(like)}, {signed_size(sum(map(_gain, like)))}: {reason}",
        )
        for reason, like in groups.items()
    ]


def aside_lines(set_aside: Sequence[SetAside], most: int | None = None) -> list[Text]:
    groups, most = aside_groups(set_aside), most or _MAX_LINES
    lines = [line(first.path, (words, "dim")) for first, words in groups[:most]]
    if len(groups) > most:
        lines.append(line(("and more, which --explain lists", "dim")))
    return lines


def explained_aside(set_aside: Sequence[SetAside]) -> Iterator[RenderableType]:
    for each in set_aside:
        counts = series_words(each.counts, "{:,}".format)
        yield line(
            ("SET ASIDE", "bold"),
            f"  {each.path} ({counts}), {signed_size(_gain(each))}; {share_words(each.evidence)}",
        )
        yield fields(
            [("because", line(each.reason)), *evidence_rows(each.evidence), *remedy_rows(each.remedy)]
        )
        yield Text()


def _others(like: Sequence[SetAside]) -> str:
    return f" and {len(like) - 1:,} more" if len(like) > 1 else ""


def _gain(each: SetAside) -> int:
    return (each.bytes[-1] or 0) - (each.bytes[0] or 0)
