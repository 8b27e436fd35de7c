import shlex
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import heapgraph
from heapgraph import Graph, Progress, UsageError
from heapgraph.api.memory import native_flamegraph
from heapgraph.cli.check import Accept, AllowGrowth, Budget, CheckFlag, MaxRss
from heapgraph.cli.live_options import Attach, Via, cleaning_up_on_signals, duration_option
from heapgraph.cli.options import command
from heapgraph.cli.output import Output
from heapgraph.cli.render.flamegraph.svg import as_svg
from heapgraph.cli.render.leaks import leak_rows, leak_text
from heapgraph.diagnosis.report import ProcessReport


@command()
def hunt(
    graph: Graph,
    output: Output,
    target: Annotated[
        list[str],
        typer.Argument(
            metavar="PID | -- COMMAND...", help="A pid from `heapgraph ps`, or the program to start."
        ),
    ],
    seconds: Annotated[
        float | None, duration_option("--for", "The longest that it may take; 10m by default.")
    ] = None,
    every: Annotated[
        float | None, duration_option("--every", "The time between the first three dumps; 10s by default.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dumps", metavar="FOLDER", help="Keep the dumps and time lines here.")
    ] = None,
    native: Annotated[
        bool,
        typer.Option(
            "--native", help="Run the program under jemalloc's profiler, to name the lines that leak in C."
        ),
    ] = False,
    attach: Attach = False,
    via: Via = None,
    check: CheckFlag = False,
    allow_growth: AllowGrowth = None,
    accept: Accept = None,
    max_rss: MaxRss = None,
) -> None:
    """Watch a Ruby process under traffic until its leak is certain, and name the line that adds to it.

    Example: heapgraph hunt -- bundle exec puma
    """
    from heapgraph.api.live import default_folder

    budget = Budget.from_flags(check, allow_growth, accept, max_rss)
    status = None
    tidying = ExitStack()
    stop_at_leak = not (budget and budget.excuses_leaks)
    hunt_in = partial(
        heapgraph.hunt, seconds=seconds, every=every, stop_at_leak=stop_at_leak, tidying=tidying
    )
    with cleaning_up_on_signals(), ExitStack() as stack:
        if len(target) == 1 and target[0].isdecimal():
            if native:
                raise UsageError(
                    "--native must start the program itself.", "Run: heapgraph hunt --native -- COMMAND"
                )
            folder = folder or default_folder(int(target[0]))
            report = hunt_in(graph, int(target[0]), to=folder, via=via, load_agent=attach)
        elif via:
            raise UsageError(
                "--via reaches a running process, so it needs a pid.", "Find it with: heapgraph ps --via"
            )
        elif attach:
            raise UsageError(
                "--attach reaches a running process, so it needs a pid.",
                "Find it with `heapgraph ps`. A program that the hunt starts gets the agent anyway.",
            )
        else:
            # The program's own output must not end up inside the JSON or CSV.
            stdout = sys.stderr if output.format != "text" and not output.path else None
            program = stack.enter_context(
                heapgraph.Program(
                    target, trace=False, stdout=stdout, progress=graph.progress, native=native, peaks=True
                )
            )
            folder = folder or default_folder(program.pid)
            report = hunt_in(graph, program, to=folder)
            # A terminal's Ctrl-C reaches the program too, and that is no failure.
            if (status := program.status) == 128 + signal.SIGINT:
                status = None
            elif status is not None:
                graph.progress.warn(f"The program ended during the hunt, with status {status}.")
    for warning in report.warnings:
        graph.progress.warn(warning)
    with tidying:  # it can take a while, so the answer comes first
        output.emit(report, leak_rows(report), text=lambda: leak_text(report))
    if report.processes and folder.is_dir():
        graph.progress.note(f"To see this again: heapgraph leaks {shlex.quote(str(folder))}")
    if native:
        _draw_native_growth(report.processes, graph.progress)
    if status:
        raise typer.Exit(status)
    if budget:
        budget.enforce(report, graph.progress)


def _draw_native_growth(processes: list[ProcessReport], progress: Progress) -> None:
    for process in processes:
        if process.leaks.memory and process.leaks.memory.native_sites:
            picture = Path(process.files[-1]).with_name("native.svg")
            with Output(("svg",), None, picture).open() as file:
                file.write(as_svg(native_flamegraph(process.files[0], process.files[-1])).encode())
            progress.note(f"A flamegraph of the native growth is in {picture}")
