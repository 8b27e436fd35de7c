import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from heapgraph import Graph, HeapgraphError, UsageError, program_leaks
from heapgraph.api.housekeeping import Housekeeping
from heapgraph.api.leaks import DUMPS_FOR_A_VERDICT
from heapgraph.cli.check import Accept, AllowGrowth, Budget, CheckFlag, MaxRss
from heapgraph.cli.live_options import InProcess, duration_option
from heapgraph.cli.options import command
from heapgraph.cli.output import Output
from heapgraph.cli.render.leaks import leak_rows, leak_text


@command()
def run(
    graph: Graph,
    output: Output,
    arguments: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program to start.")],
    every: Annotated[
        float | None, duration_option("--every", "Take dumps this far apart, then give the verdict.")
    ] = None,
    count: Annotated[
        int | None,
        typer.Option("--count", min=1, metavar="COUNT", help="How many dumps to take; 3 by default."),
    ] = None,
    warmup: Annotated[
        float | None, duration_option("--warmup", "Wait this long, not --every, for the first dump.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dumps", metavar="FOLDER", help="Keep the dumps here.")
    ] = None,
    check: CheckFlag = False,
    keep: Annotated[bool, typer.Option("--keep", help="Let the program run on after the last dump.")] = False,
    trace: Annotated[
        bool, typer.Option("--trace/--no-trace", help="Record where objects are allocated.")
    ] = True,
    in_process: InProcess = False,
    allow_growth: AllowGrowth = None,
    accept: Accept = None,
    max_rss: MaxRss = None,
) -> None:
    """Start a Ruby program so that it can be captured. With --every, dump it and name its leak.

    Example: heapgraph run --every 30s --count 3 -- bundle exec puma
    """
    from heapgraph import Program

    budget = Budget.from_flags(check, allow_growth, accept, max_rss)
    if every is None and (count or folder or budget or in_process or output.path or warmup is not None):
        raise UsageError("Without --every no dump is taken, so there is no verdict.", "Pass --every 30s.")
    count = count or DUMPS_FOR_A_VERDICT
    if budget and count < DUMPS_FOR_A_VERDICT:
        raise UsageError(
            f"--check cannot fail with {count} dumps.", f"Pass --count {DUMPS_FOR_A_VERDICT} or more."
        )
    # The program's own output must not end up inside the JSON or CSV.
    stdout = sys.stderr if every is not None and output.format != "text" and not output.path else None
    housekeeping = Housekeeping(graph)
    program = Program(
        arguments,
        trace=trace,
        stdout=stdout,
        progress=graph.progress,
        redact=graph.redact,
        peaks=every is not None,
    )
    with program.forwarding_signals():
        if every is None:
            raise typer.Exit(program.wait() or 0)
        try:
            with nullcontext() if keep else program:
                dumps = program.capture(folder, every=every, count=count, warmup=warmup, fork=not in_process)
                status = program.status
            taken = max((len(each.files) for each in dumps), default=0)
            if taken < count and status is not None:
                graph.progress.warn(f"The program ended with status {status} after {taken} of {count} dumps.")
            report = program_leaks(graph, dumps)
            files = [file for each in dumps for file in (*each.files, *each.peak_files)]
            housekeeping.tidy(files, kept=files)
            for warning in report.warnings:
                graph.progress.warn(warning)
            output.emit(report, leak_rows(report), text=lambda: leak_text(report))
        except HeapgraphError as error:
            if program.status is None:
                graph.progress.warn(f"{error.message} The program runs on, because of --keep.")
                program.wait()
            raise
        if status := program.wait() if keep else status:
            raise typer.Exit(status)
    if budget:
        budget.enforce(report, graph.progress)
