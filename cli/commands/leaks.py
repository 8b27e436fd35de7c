from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.api.leaks.budget import over_budget, read_accepted
from heapgraph.cli.options import LEAK_FOUND, TABULAR, DumpSeries, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.leaks import leak_rows, leak_text
from heapgraph.cli.render.pictures import FORMATS, leak_renderers
from heapgraph.common.sizes import parse_size

app = typer.Typer()


@command(app, formats=(*TABULAR, *FORMATS), rich_help_panel="Find a leak")
def leaks(
    graph: Graph,
    output: Output,
    dumps: DumpSeries = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if the verdict is a leak.")] = False,
    allow_growth: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Let leaks of up to this much per interval pass. Implies --check."),
    ] = None,
    accept: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Let the leaks with the fingerprints in it pass. Implies --check."),
    ] = None,
) -> None:
    """Name what leaks, who holds it and where it is allocated. It takes three dumps to be sure.

    Example: heapgraph leaks 1.json 2.json 3.json
    """
    allowed = parse_size(allow_growth, "--allow-growth") if allow_growth else 0
    accepted = read_accepted(accept) if accept else set()
    report = graph.leaks(*dumps or [])
    for warning in report.warnings:
        graph.progress.warn(warning)
    output.emit(report, leak_rows(report), text=lambda: leak_text(report), **leak_renderers(report))
    if not (check or allow_growth or accept):
        return
    if report.verdict == "unknown":
        graph.progress.warn(f"The check passes, but proves nothing. {report.reason}")
    if failing := over_budget(report, allowed, accepted):
        graph.progress.note(
            "The check fails. To accept a leak, add its line to a file and pass --accept FILE:"
        )
        for suspect in failing:
            graph.progress.note(f"{suspect.fingerprint}  # {suspect.path}")
        raise typer.Exit(LEAK_FOUND)
    if report.verdict == "leak":
        graph.progress.note("The check passes: every leak is accepted or within the allowed growth.")
