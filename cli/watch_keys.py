"""The keys of `watch`: reading them, and what they do."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from heapgraph.api.live import LiveProcess, Sample, take_dumps
from heapgraph.common.errors import CaptureError


class Controls:
    def __init__(self, process: LiveProcess, folder: Path, fork: bool) -> None:
        self._process, self._folder, self._fork = process, folder, fork

    def press(self, key: str, sample: Sample) -> None:
        process, note = self._process, self._process.progress.note
        try:
            if key == "t":
                process.trace_allocations(not sample.tracing)
                note("Stopped tracing allocations." if sample.tracing else "Started tracing allocations.")
            elif key == "g":
                process.collect_garbage()
                note("Collected garbage.")
            elif key == "d":
                [taken] = take_dumps(process, self._folder, fork=self._fork)
                note(f"Wrote {taken.file}")
        except CaptureError as error:  # a full disk is no reason to stop watching
            note(error.message)


@contextmanager
def keyboard() -> Iterator[Callable[[float], str]]:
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
