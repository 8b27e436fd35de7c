import itertools
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

import heapgraph
from heapgraph import Progress
from heapgraph.cli.live_options import (
    AllowCrash,
    Attach,
    InProcess,
    Redact,
    Target,
    cleaning_up_on_signals,
    duration_option,
)
from heapgraph.cli.options import command
from heapgraph.cli.output import Output
from heapgraph.cli.render.live import sample_json, sample_line

_LEDGER_SECONDS = 10.0


@command(formats=("text", "json"))
def watch(
    output: Output,
    progress: Progress,
    target: Target,
    every: Annotated[float, duration_option("--every", "The time between samples.")] = 1.0,
    count: Annotated[
        int | None, typer.Option("--count", min=1, metavar="COUNT", help="Stop after this many samples.")
    ] = None,
    classes: Annotated[
        bool,
        typer.Option("--classes/--no-classes", help="Count objects by class, after a full GC each time."),
    ] = True,
    classes_every: Annotated[
        float, duration_option("--classes-every", "The least time between counts.")
    ] = 5.0,
    ledger: Annotated[
        bool | None,
        typer.Option(
            "--ledger/--no-ledger", help="Split RSS into lines, by a short-lived fork. Off with --no-classes."
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--dumps", metavar="FOLDER", help="Where the d key puts dumps.")
    ] = None,
    attach: Attach = False,
    in_process: InProcess = False,
    allow_crash: AllowCrash = False,
    redact: Redact = None,
) -> None:
    """Follow a process's memory, GC and growing classes. Keys: t tracing, g GC, d dump, q quit.

    Example: heapgraph watch 4242
    """
    from heapgraph.api.live import ProcessEndedError, default_folder
    from heapgraph.cli.render.live_dashboard import Dashboard
    from heapgraph.cli.watch_keys import Controls, keyboard

    dashboard = Dashboard() if output.is_terminal and output.format == "text" else None
    progress = dashboard or progress
    render = sample_json if output.format == "json" else sample_line
    has_ledger = classes if ledger is None else ledger
    with ExitStack() as stack:
        stack.enter_context(cleaning_up_on_signals())
        process = stack.enter_context(
            heapgraph.attach(
                target, allow_crash=allow_crash, progress=progress, redact=redact, load_agent=attach
            )
        )
        watcher = heapgraph.Watcher(
            process,
            classes_every if classes else None,
            memory_every=_LEDGER_SECONDS if has_ledger else None,
            fork=not in_process,
        )
        controls = Controls(process, folder or default_folder(process.pid), not in_process)
        file = stack.enter_context(output.open())
        wait_for_key = stack.enter_context(keyboard())
        if dashboard:
            stack.enter_context(dashboard.shown(f"Process {process.pid}, through {process.via}"))
        with suppress(KeyboardInterrupt):
            try:
                for number in itertools.count(1):
                    sample = watcher.sample()
                    if dashboard:
                        dashboard.add(sample)
                    else:
                        file.write(render(sample).encode())
                        file.flush()
                    if number == count or (key := wait_for_key(every)) == "q":
                        break
                    controls.press(key, sample)
            except ProcessEndedError:
                progress.note(f"Process {process.pid} has ended.")
