"""Running processes: finding them, dumping them, watching them."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from heapgraph.api.hunt import hunt
from heapgraph.api.redaction.live import live_redaction
from heapgraph.capture import calls, processes, program, remote, series, targets
from heapgraph.capture.agent import AGENT_FILE, ProcessEndedError
from heapgraph.capture.calls import TraceEvent
from heapgraph.capture.live import DeclinedError, LiveProcess, Stats
from heapgraph.capture.program import ProcessDumps
from heapgraph.capture.series import Captured, default_folder
from heapgraph.capture.targets import ProcessInfo
from heapgraph.capture.watching import TREND_LENGTH, ClassTrend, Sample, Watcher
from heapgraph.capture.workers import Family, family_among, family_of
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.progress import Progress

__all__ = [
    "TREND_LENGTH",
    "Captured",
    "ClassTrend",
    "LiveProcess",
    "ProcessDumps",
    "ProcessEndedError",
    "ProcessInfo",
    "Program",
    "Sample",
    "Stats",
    "TraceEvent",
    "Watcher",
    "agent_path",
    "attach",
    "default_folder",
    "hunt",
    "live_processes",
    "take_dumps",
    "take_worker_dumps",
    "trace_calls",
    "workers",
]


class Program(program.Program):
    """Starts `command` at once. In a `with` block, it is stopped at the end if it still runs."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        trace: bool = True,
        stdout: IO[str] | None = None,
        progress: Progress | None = None,
        native: bool = False,
        redact: bool | None = None,
        peaks: bool = False,
    ) -> None:
        """With `native` it runs under jemalloc's heap profiler. With `peaks` it watches for them from its start.

        `redact` is as for `attach`.
        """
        self.redaction = live_redaction(redact)
        super().__init__(command, trace=trace, stdout=stdout, progress=progress, native=native, peaks=peaks)


def agent_path() -> Path:
    """The Ruby file that makes a process capturable."""
    return AGENT_FILE


def live_processes(
    *, via: str | None = None, redact: bool | None = None, attachable: bool = False
) -> list[ProcessInfo]:
    """The processes that can be captured, and how. `via` is as for `attach`. `redact` hides their arguments.

    `attachable` adds this machine's CRuby processes that have loaded nothing.
    """
    redaction = live_redaction(redact)
    found = remote.processes_via(via) if via else targets.capturable(attachable)
    return [replace(each, command=redaction.command(each.command)) for each in found]


def attach(
    target: int | str,
    *,
    allow_crash: bool = False,
    progress: Progress | None = None,
    via: str | None = None,
    redact: bool | None = None,
    load_agent: bool = False,
) -> LiveProcess:
    """Connect to a pid, through the agent, rbtrace or jcmd, or to an `rbkit://HOST` address.

    `allow_crash` permits the rbkit commands that crash Ruby 2.7 and later.
    `via` is a command that runs what follows it beside the process, such as `ssh HOST` or `docker exec -i NAME`.
    `redact` saves its dumps without their values; it defaults to HEAPGRAPH_REDACT.
    `load_agent` loads the agent into a CRuby that lacks it, through ptrace, as `--attach` does.
    """
    targets.check_attach_is_local(load_agent, via)
    redaction, progress = live_redaction(redact), progress or Progress()
    if via and not str(target).isdecimal():
        raise UsageError(f"{target} is not a pid.", "With --via, give one that `heapgraph ps --via` lists.")
    process = (
        remote.RemoteProcess(via, int(target), progress)
        if via
        else targets.attach(target, allow_crash, progress, load_agent)
    )
    redaction.protect(process)
    return process


def take_dumps(
    process: LiveProcess,
    to: str | os.PathLike[str] | None = None,
    *,
    count: int = 1,
    every: float = 30.0,
    gc: bool = True,
    fork: bool = True,
    trace: bool = False,
) -> list[Captured]:
    """Take dumps `every` seconds apart, into the folder `to`, or into that file if it has an extension.

    `trace` records allocation sites until the last dump, unless the process does so already.
    """
    return take_worker_dumps(
        [process], to or default_folder(process.pid), count=count, every=every, gc=gc, fork=fork, trace=trace
    )


def workers(pid: int, *, via: str | None = None) -> list[int]:
    """The workers of a puma, Unicorn, Pitchfork or Solid Queue master. Any other process has none."""
    return family(pid, via=via).workers


def family(pid: int, *, via: str | None = None, attachable: bool = False) -> Family:
    """The Ruby processes below a process."""
    return family_among(remote.processes_via(via), pid) if via else family_of(processes.find(pid), attachable)


def take_worker_dumps(
    attached: Sequence[LiveProcess],
    to: str | os.PathLike[str],
    *,
    count: int = 1,
    every: float = 30.0,
    gc: bool = True,
    fork: bool = True,
    trace: bool = False,
) -> list[Captured]:
    """As `take_dumps`, of several processes in step. If `to` is one file, only the first is dumped."""
    with ExitStack() as stack:
        for process in attached:
            if trace and not process.stats().tracing:
                try:
                    process.trace_while_connected()
                except DeclinedError as error:
                    process.progress.warn(f"{error.message} So the dumps have no allocation sites.")
                    continue
                stack.callback(_stop_tracing, process)
        return series.take_series(attached, Path(to), count, every, gc, fork)


def _stop_tracing(process: LiveProcess) -> None:
    with suppress(CaptureError):  # it has ended
        process.trace_allocations(False)


def trace_calls(
    pid: int,
    methods: Sequence[str] = (),
    *,
    slower_than: float | None = None,
    gc: bool = False,
    seconds: float | None = None,
    progress: Progress | None = None,
) -> Generator[TraceEvent, None, None]:
    """Yield calls and GC runs of a process that has rbtrace, for `seconds` or until it ends.

    With `slower_than` (seconds) only slow calls come: of `methods`, or else of every method.
    The process waits while events are unread, so keep iterating, or close the generator to detach.
    """
    return calls.trace(processes.find(pid), methods, slower_than, gc, seconds, progress or Progress())
