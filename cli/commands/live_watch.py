import itertools
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from heapgraph import CaptureError, Progress
from heapgraph.api import live
from heapgraph.cli.live_options import (
    PANEL,
    AllowCrash,
    InProcess,
    Target,
    cleaning_up_on_signals,
    duration_option,
)
from heapgraph.cli.options import command
from heapgraph.cli.output import Output
from heapgraph.cli.render.live import json_line, sample_line
from heapgraph.cli.render.live_dashboard import Dashboard

app = typer.Typer()


@command(app, formats=("text", "json"), rich_help_panel=PANEL)
def watch(
    output: Output,
    progress: Progress,
    target: Target,
    every: Annotated[float, duration_option("--every", "The time between samples.")] = 1.0,
    count: Annotated[int | None, typer.Option("--count", min=1, help="Stop after this many samples.")] = None,
    classes: Annotated[
        bool,
        typer.Option("--classes/--no-classes", help="Count objects by class, after a full GC each time."),
    ] = True,
    classes_every: Annotated[
        float, duration_option("--classes-every", "The least time between counts.")
    ] = 5.0,
    folder: Annotated[
        Path | None, typer.Option("--dumps", metavar="FOLDER", help="Where the d key puts dumps.")
    ] = None,
    in_process: InProcess = False,
    allow_crash: AllowCrash = False,
) -> None:
    """Follow a process's memory, GC and growing classes. Keys: t tracing, g GC, d dump, q quit.

    Example: heapgraph watch 4242
    """
    dashboard = Dashboard() if output.is_terminal and output.format == "text" else None
    progress = dashboard or progress
    render = json_line if output.format == "json" else sample_line
    with ExitStack() as stack:
        stack.enter_context(cleaning_up_on_signals())
        process = stack.enter_context(live.attach(target, allow_crash=allow_crash, progress=progress))
        watcher = live.Watcher(process, classes_every if classes else None)
        controls = _Controls(process, folder or live.default_folder(process.pid), not in_process)
        file = stack.enter_context(output.open())
        wait_for_key = stack.enter_context(_keyboard())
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
            except live.ProcessEndedError:
                progress.note(f"Process {process.pid} has ended.")


class _Controls:
    def __init__(self, process: live.LiveProcess, folder: Path, fork: bool) -> None:
        self._process, self._folder, self._fork = process, folder, fork

    def press(self, key: str, sample: live.Sample) -> None:
        process, note = self._process, self._process.progress.note
        try:
            if key == "t":
                process.trace_allocations(not sample.tracing)
                note("Stopped tracing allocations." if sample.tracing else "Started tracing allocations.")
            elif key == "g":
                process.collect_garbage()
                note("Collected garbage.")
            elif key == "d":
                [taken] = live.take_dumps(process, self._folder, fork=self._fork)
                note(f"Wrote {taken.file}")
        except CaptureError as error:  # a full disk is no reason to stop watching
            note(error.message)


@contextmanager
def _keyboard() -> Iterator[Callable[[float], str]]:
    """Yield a function that waits some seconds for a key. Only a terminal that we own is read."""

    def wait(seconds: float) -> str:
        return os.read(0, 1).decode(errors="replace") if select.select([0], [], [], seconds)[0] else ""

    def sleep(seconds: float) -> str:
        time.sleep(seconds)
        return ""

    try:
        settings = termios.tcgetattr(0) if sys.stdin.isatty() and os.tcgetpgrp(0) == os.getpgrp() else None
    except OSError:
        settings = None
    if settings is None:
        yield sleep
        return
    tty.setcbreak(0)
    try:
        yield wait
    finally:
        with suppress(termios.error):  # the terminal has gone
            termios.tcsetattr(0, termios.TCSADRAIN, settings)
