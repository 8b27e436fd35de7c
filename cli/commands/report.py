from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Graph, UsageError
from heapgraph.cli.live_options import Via
from heapgraph.cli.options import DumpSeries, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.report.html import as_html
from heapgraph.cli.render.report.markdown import as_markdown
from heapgraph.cli.render.report.words import headline, privacy


@command(formats=("html", "markdown", "json"))
def report(
    graph: Graph,
    output: Output,
    dumps: DumpSeries = None,
    source: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="The application, to quote its guilty lines. By default, the project that you are in.",
        ),
    ] = None,
    via: Via = None,
) -> None:
    """Write the verdict and its evidence as one page that opens offline, or as Markdown for an issue.

    Example: heapgraph report 1.json 2.json 3.json -o report.html
    """
    if output.is_terminal and output.format == "html":
        raise UsageError(
            "The report is a web page.", "Pass -o report.html, or --format markdown to read it here."
        )
    result = graph.report(*dumps or [], source=source, via=via)
    for warning in result.leaks.warnings:
        graph.progress.warn(warning)
    output.emit(result, html=lambda: as_html(result), markdown=lambda: as_markdown(result))
    if output.path:
        graph.progress.note(
            f"Wrote {output.path}: {headline(result.leaks)}. {privacy(result, output.format)}"
        )
