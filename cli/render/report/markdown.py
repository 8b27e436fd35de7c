"""The report as Markdown, short enough to paste into an issue."""

import re

from markupsafe import Markup

from heapgraph import HeapReport
from heapgraph.cli.render import peaks, recording
from heapgraph.cli.render.evidence import aside_groups
from heapgraph.cli.render.leaks import holder_groups, holder_words
from heapgraph.cli.render.remedies import known_words
from heapgraph.cli.render.report import words
from heapgraph.cli.render.templates import template
from heapgraph.cli.render.words import safe
from heapgraph.common.notation import ARROW

_PUNCTUATION = re.compile(r"[\\`*_\[\]<>&|~#$!@]")


def as_markdown(report: HeapReport) -> str:
    return template("report/report.md.j2", _prose, autoescape=False).render(
        report=report,
        leaks=recording.as_shown(report.leaks),
        recording=recording,
        words=words,
        peaks=peaks,
        known_words=known_words,
        holder_groups=holder_groups,
        holder_words=holder_words,
        aside_groups=aside_groups,
        arrow=ARROW,
        code=_code,
        prose=_with_code,
        cell=_cell,
        block=_block,
    )


def _prose(text: str) -> str:
    return _PUNCTUATION.sub(r"\\\g<0>", safe(text))


def _with_code(text: str) -> Markup:
    """The catalogue writes code between backticks."""
    return Markup("".join(_code(part) if at % 2 else _prose(part) for at, part in enumerate(text.split("`"))))


def _code(text: str) -> Markup:
    """All text from a dump goes in code spans: there a site makes no link or mention of it either."""
    fence = _fence(text, 1)
    padding = " " if len(fence) > 1 or not text else ""
    return Markup(f"{fence}{padding}{safe(text)}{padding}{fence}")


def _cell(text: str) -> Markup:
    """A table is cut into cells before its code spans are read."""
    return Markup(str(_code(text)).replace("|", "\\|"))


def _block(text: str, language: str) -> Markup:
    fence = _fence(text, 3)
    return Markup("\n".join([fence + language, *map(safe, text.split("\n")), fence]))


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
