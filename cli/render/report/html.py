"""The report as one page that needs no other file."""

import base64
import hashlib
from pathlib import Path

from markupsafe import Markup

from heapgraph.api.report import HeapReport
from heapgraph.cli.render.flamegraph import svg
from heapgraph.cli.render.report import pictures, words
from heapgraph.cli.render.report.templates import markup_template


def as_html(report: HeapReport) -> str:
    folder = Path(__file__).parent
    flame_style, flame_script = svg.assets()
    script = flame_script + Markup((folder / "report.js").read_text("utf-8"))
    # Core classes are everywhere, so marking them would point at nothing.
    marked = {suspect.class_name for suspect in report.leaks.suspects} - set(svg.CORE_CLASSES)
    return markup_template("report/report.html.j2").render(
        report=report,
        leaks=report.leaks,
        words=words,
        pictures=pictures,
        flamegraph=lambda graph: svg.picture(graph, marked),
        style=flame_style + Markup((folder / "report.css").read_text("utf-8")),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
