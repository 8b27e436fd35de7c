import shlex
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer

import heapgraph
from heapgraph import Progress, Rows, to_data
from heapgraph.cli.live_options import (
    AllowCrash,
    Attach,
    InProcess,
    Redact,
    Target,
    Via,
    cleaning_up_on_signals,
    duration_option,
)
from heapgraph.cli.options import TABULAR, ListingFormat, command
from heapgraph.cli.output import Output
from heapgraph.cli.render.live import event_line, json_line, process_table


@command(formats=("text", "json"))
def agent(output: Output) -> None:
    """Print the path of the Ruby file that lets a process be captured.

    Example: RUBYOPT="-r$(heapgraph agent)" bundle exec sidekiq
    """
    path = str(heapgraph.agent_path())
    output.emit({"path": path}, text=lambda: f"{path}\n")


@command()
def ps(output: Output, progress: Progress, via: Via = None, redact: Redact = None) -> None:
    """List the processes that can be captured, and how.

    Example: heapgraph ps
    """
    from heapgraph.api.live import ProcessInfo

    found = heapgraph.live_processes(via=via, redact=redact, attachable=True)
    rows = Rows(to_data(found), list(ProcessInfo.__annotations__))
    output.emit(rows, text=lambda: process_table(rows))
    if not found:
        progress.note(
            "Start a Ruby program with the file that `heapgraph agent` names, and it will be listed."
            if via
            else "This user can see no Ruby process. Root sees those of all users and containers."
        )
    elif any(each.via == ["attach"] for each in found):
        progress.note("Those marked `attach` have no agent. To load it: heapgraph hunt PID --attach")


@command()
def capture(
    progress: Progress,
    target: Target,
    to: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "--dumps",
            "-o",
            metavar="FILE|FOLDER",
            help="Where the dumps go. By default, a new folder.",
        ),
    ] = None,
    every: Annotated[
        float | None, duration_option("--every", "The time between dumps; 30s by default.")
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", min=1, metavar="COUNT", help="How many: 1, or 3 with --every.")
    ] = None,
    gc: Annotated[bool, typer.Option("--gc/--no-gc", help="Collect garbage before each dump.")] = True,
    trace: Annotated[
        bool, typer.Option("--trace/--no-trace", help="Record allocation sites until the last dump.")
    ] = False,
    in_process: InProcess = False,
    allow_crash: AllowCrash = False,
    master: Annotated[
        bool, typer.Option("--master", help="Dump a server's master, not its workers.")
    ] = False,
    attach: Attach = False,
    via: Via = None,
    redact: Redact = None,
    chosen: ListingFormat = None,
) -> None:
    """Take heap dumps of a running process, with the names of its constants and variables.

    Example: heapgraph capture 4242 --every 1m --count 3 -o dumps
    """
    from heapgraph.api.live import default_folder

    output = Output(TABULAR, chosen, None)
    count = count or (1 if every is None else 3)
    every = 30.0 if every is None else every
    workers = _workers(int(target), via, attach, progress) if target.isdecimal() and not master else []
    with cleaning_up_on_signals(), ExitStack() as stack:
        attached = [
            stack.enter_context(
                heapgraph.attach(
                    each,
                    allow_crash=allow_crash,
                    progress=progress,
                    via=via,
                    redact=redact,
                    load_agent=attach,
                )
            )
            for each in [*map(str, workers)] or [target]
        ]
        to = to or default_folder(int(target) if workers else attached[0].pid)
        taken = heapgraph.take_worker_dumps(
            attached, to, count=count, every=every, gc=gc, fork=not in_process, trace=trace
        )
    files = [str(each.file) for each in taken]
    rows = [
        to_data(each) | {"file": str(each.file), "names": each.names and str(each.names)} for each in taken
    ]
    output.emit(rows, text=lambda: "".join(f"{file}\n" for file in files))
    # The folder may have the earlier dumps of the series.
    progress.note(f"Next: heapgraph leaks {shlex.join([str(to)] if to and to.is_dir() else files)}")


def _workers(pid: int, via: str | None, attach: bool, progress: Progress) -> list[int]:
    from heapgraph.api.live import family

    below = family(pid, via=via, attachable=attach)
    if below.workers:
        progress.note(f"Process {pid} is a master, so its workers are dumped. --master dumps it instead.")
    if below.others:
        progress.warn(
            f"Process {pid} has child processes that are not dumped: {', '.join(map(str, below.others))}. "
            "If they do the work, capture them instead. `heapgraph ps` shows what they are."
        )
    return below.workers


@command(formats=("text", "json"))
def trace(
    output: Output,
    progress: Progress,
    pid: Annotated[int, typer.Argument(metavar="PID", help="A process that has loaded rbtrace.")],
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method", "-m", metavar="METHOD", help="Foo#bar, Foo.baz, Foo# or bar. May be repeated."
        ),
    ] = None,
    slow: Annotated[
        float | None, duration_option("--slow", "Show only calls that take at least this long.")
    ] = None,
    gc: Annotated[bool, typer.Option("--gc", help="Show each second's GC runs.")] = False,
    seconds: Annotated[float | None, duration_option("--for", "Stop after this long, not at Ctrl-C.")] = None,
) -> None:
    """Show method calls with their times, and GC activity, through rbtrace.

    Example: heapgraph trace 4242 --slow 100ms --gc
    """
    events = heapgraph.trace_calls(
        pid, methods or [], slower_than=slow, gc=gc, seconds=seconds, progress=progress
    )
    render = json_line if output.format == "json" else event_line
    with cleaning_up_on_signals(), output.open() as file, suppress(KeyboardInterrupt), closing(events):
        for event in events:
            file.write(render(event).encode())
            file.flush()
