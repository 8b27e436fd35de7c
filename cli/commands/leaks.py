from typing import Annotated

import typer

from heapgraph import Graph
from heapgraph.cli.check import Accept, AllowGrowth, Budget, CheckFlag, MaxRss
from heapgraph.cli.live_options import Via
from heapgraph.cli.options import TABULAR, DumpSeries, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.leaks import leak_rows, leak_text
from heapgraph.cli.render.pictures import FORMATS, leak_renderers


@command(formats=(*TABULAR, *FORMATS))
def leaks(
    graph: Graph,
    output: Output,
    dumps: DumpSeries = None,
    check: CheckFlag = False,
    allow_growth: AllowGrowth = None,
    accept: Accept = None,
    max_rss: MaxRss = None,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Show the evidence for each suspect, and for all that was set aside."),
    ] = False,
    via: Via = None,
) -> None:
    """Name what leaks, who holds it and where it is allocated. It takes three dumps to be sure.

    Example: heapgraph leaks 1.json 2.json 3.json
    """
    budget = Budget.from_flags(check, allow_growth, accept, max_rss)
    report = graph.leaks(*dumps or [], via=via)
    for warning in report.warnings:
        graph.progress.warn(warning)
    output.emit(
        report,
        leak_rows(report),
        text=lambda: leak_text(report, explain),
        **leak_renderers(report, output.notes),
    )
    if budget:
        budget.enforce(report, graph.progress)
