"""The report as one page that needs no other file."""

import base64
import hashlib
import re
from dataclasses import replace
from pathlib import Path

from markupsafe import Markup

from heapgraph import HeapReport
from heapgraph.api.flamegraphs.peaks import peak_flamegraph
from heapgraph.api.report.source import guilty_line, is_quotable
from heapgraph.cli.render import peaks, recording
from heapgraph.cli.render.evidence import aside_groups, evidence_words
from heapgraph.cli.render.flamegraph import svg
from heapgraph.cli.render.leaks import holder_groups, holder_words
from heapgraph.cli.render.remedies import known_words
from heapgraph.cli.render.report import pictures, words
from heapgraph.cli.render.report.explorer import Explorer
from heapgraph.cli.render.report.timeline import chart
from heapgraph.cli.render.stacks import stack_words
from heapgraph.cli.render.templates import markup_template
from heapgraph.cli.render.words import safe


def as_html(report: HeapReport) -> str:
    folder = Path(__file__).parent
    flame_style, flame_script = svg.assets()
    script = flame_script + Markup(
        "".join((folder / name).read_text("utf-8") for name in ("report.js", "explorer.js"))
    )
    # Core classes are everywhere, so they are marked only on the suspect's own path.
    marked = {suspect.class_name for suspect in report.leaks.suspects} - set(svg.CORE_CLASSES)
    marked |= {suspect.path for suspect in report.leaks.suspects}
    return markup_template("report/report.html.j2").render(
        report=report,
        leaks=recording.as_shown(report.leaks),
        recording=recording,
        # The page gives the change of the heap in use instead, as the verdict does.
        growth=report.growth and replace(report.growth, shrinkage=0),
        words=words,
        known_words=known_words,
        pictures=pictures,
        peaks=peaks,
        chart=chart,
        peak_flamegraph=peak_flamegraph,
        aside_groups=aside_groups,
        evidence_words=evidence_words,
        explorer=Explorer(report.heaps),
        sources={each.place: each for each in report.sources},
        guilty_line=guilty_line,
        is_quotable=is_quotable,
        holder_groups=holder_groups,
        holder_words=holder_words,
        stack_words=stack_words,
        code=_code,
        prose=_prose,
        flamegraph=lambda graph: svg.picture(graph, marked),
        style=flame_style
        + Markup("".join((folder / name).read_text("utf-8") for name in ("report.css", "explorer.css"))),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _code(text: str) -> Markup:
    """A long name or path wraps between its parts."""
    parts = re.split(r"(?<=::)|(?<=/)|(?=\[)", safe(text))
    return Markup("<code>{}</code>").format(Markup("<wbr>").join(parts))


def _prose(text: str) -> Markup:
    """The catalogue writes code between backticks."""
    return Markup().join(_code(part) if at % 2 else safe(part) for at, part in enumerate(text.split("`")))
