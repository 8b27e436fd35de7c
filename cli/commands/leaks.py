from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.cli.options import LEAK_FOUND, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.leaks import leak_rows, leak_text

app = typer.Typer()


@command(app, rich_help_panel="Find a leak")
def leaks(
    graph: Graph,
    output: Output,
    dumps: Annotated[
        list[str] | None,
        typer.Argument(metavar="DUMP...", help="Files or loaded dumps of one process, oldest first."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if the verdict is a leak.")] = False,
) -> None:
    """Name what leaks, who holds it and where it is allocated. It takes three dumps to be sure.

    Example: heapgraph leaks 1.json 2.json 3.json
    """
    report = graph.leaks(*dumps or [])
    for warning in report.warnings:
        graph.progress.warn(warning)
    output.emit(report, leak_rows(report), text=lambda: leak_text(report))
    if check and report.verdict == "leak":
        raise typer.Exit(LEAK_FOUND)
