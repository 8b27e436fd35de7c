"""A Ruby program started with the agent in it and in every Ruby process below it."""

import errno
import hashlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, Self

import psutil

from heapgraph.capture import agent, processes, series, tracking
from heapgraph.capture.endings import EndingWatch, ending_of_status
from heapgraph.capture.live import Redaction
from heapgraph.capture.native import jemalloc
from heapgraph.capture.peaks import PeakWatch
from heapgraph.capture.recorder import Recorder
from heapgraph.common import folders
from heapgraph.common.clock import Clock
from heapgraph.common.errors import CaptureError
from heapgraph.common.private_files import write_private
from heapgraph.common.progress import Progress

STOP_SECONDS = 30.0
_MEETING_SECONDS = 0.5  # between looks for new processes
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@dataclass
class ProcessDumps:
    """The dumps of one of a program's processes, oldest first."""

    pid: int
    command: str
    files: list[Path] = field(default_factory=list)
    peak_files: list[Path] = field(default_factory=list)


class _Dumped(NamedTuple):
    recorder: Recorder
    watch: EndingWatch
    peaks: PeakWatch


class Program:
    """Starts `command` at once. In a `with` block, it is stopped at the end if it still runs."""

    redaction = Redaction()

    def __init__(
        self,
        command: Sequence[str],
        *,
        trace: bool = True,
        stdout: IO[str] | None = None,
        progress: Progress | None = None,
        native: bool = False,
        peaks: bool = False,
    ) -> None:
        """With `native` it runs under jemalloc's heap profiler, and each dump gets a profile.

        With `peaks` it watches for them from its first moment, and not only once a hunt has connected.
        """
        self._progress = progress or Progress()
        environment = _environment(trace) | (jemalloc.environment(self._progress) if native else {})
        if peaks:
            environment["HEAPGRAPH_PEAKS"] = "1"
        try:
            # Descriptors pass through, for servers that are handed their sockets. Python's own close on exec.
            self._child = subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
        except OSError as error:
            raise CaptureError(
                f"Cannot run {command[0]}: {error.strerror}.", "Check the command after --."
            ) from None
        self.pid = self._child.pid

    @property
    def status(self) -> int | None:
        """The exit status as a shell gives it, or None while the program runs."""
        code = self._child.poll()
        return code if code is None or code >= 0 else 128 - code

    def wait(self, seconds: float | None = None) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)
        return self.status

    def capture(
        self,
        to: Path | None = None,
        *,
        every: float,
        count: int = 3,
        warmup: float | None = None,
        fork: bool = True,
    ) -> list[ProcessDumps]:
        """Dump each Ruby process `count` times, or until the program ends. Each gets a folder and a time line."""
        to = to or series.default_folder(self.pid)
        dumped: dict[int, _Dumped] = {}
        clock = Clock()

        def wait(number: int) -> bool:
            pause = every if number > 1 or warmup is None else warmup
            # A note, because a progress bar would draw over the program's own output.
            self._progress.note(f"Waiting {pause:g} s for dump {number} of {count}.")
            deadline = clock.now() + pause
            while clock.now() < deadline and self.wait(min(_MEETING_SECONDS, deadline - clock.now())) is None:
                for process in self.family():
                    with suppress(CaptureError, psutil.NoSuchProcess):  # its dump says what is wrong
                        self._meet(process, to, dumped, clock)
            return self.status is None

        for _ in series.in_rounds(count, wait):
            reached = [self._dump(process, to, fork, dumped, clock) for process in self.family()]
            if not any(reached) and self.wait(1) is None:
                raise CaptureError(
                    "None of the program's processes runs the agent.",
                    "It needs CRuby 2.7 or later, and RUBYOPT as heapgraph sets it. "
                    "If Ruby starts late, pass a longer --warmup.",
                )
        for pid, each in dumped.items():
            each.peaks.stop()
            status = self.status if pid == self.pid else None
            each.recorder.add(
                "end", ending=each.watch.ending() if status is None else ending_of_status(status)
            )
        return [
            ProcessDumps(pid, each.recorder.timeline.command, each.recorder.files, each.recorder.peak_files)
            for pid, each in dumped.items()
            if each.recorder.files
        ]

    def stop(self) -> None:
        """Ask the program to end, then whatever it leaves behind. Kill only what ignores that."""
        family = self.family()
        self._child.terminate()
        self.wait(STOP_SECONDS)
        for process in filter(processes.is_alive, family[1:]):
            with suppress(psutil.Error):
                process.terminate()
        psutil.wait_procs(list(filter(processes.is_alive, family[1:])), STOP_SECONDS)
        for process in filter(processes.is_alive, family):
            self._progress.note(
                f"Process {process.pid} ignored SIGTERM for {STOP_SECONDS:.0f} seconds. Killing it."
            )
            with suppress(psutil.Error):
                process.kill()
        self.wait()

    @contextmanager
    def forwarding_signals(self) -> Iterator[None]:
        """Pass signals on to the program while it runs. Only the main thread may use this."""

        def forward(number: int, frame: object) -> None:
            if self.status is not None:
                raise KeyboardInterrupt
            if number not in _FROM_KEYBOARD or not _has_keyboard():  # a terminal signals the program itself
                self._child.send_signal(number)

        before = {number: signal.signal(number, forward) for number in _FORWARDED}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            if self.status is None:
                first = psutil.Process(self.pid)
                return [first, *first.children(recursive=True)]
        return []

    def _meet(self, process: psutil.Process, to: Path, dumped: dict[int, _Dumped], clock: Clock) -> None:
        """Begin the time line of a process that runs the agent, and watch for its peaks."""
        if process.pid in dumped or not (connection := agent.dial(process)):
            return
        live = agent.AgentProcess(process.pid, connection, "agent", Progress())
        self.redaction.protect(live)
        command = self.redaction.command(processes.title(process))
        recorder = Recorder(to / str(process.pid), process.pid, command, "run", clock, bool(live.redact))
        dumped[process.pid] = _Dumped(recorder, EndingWatch(process), PeakWatch(live, recorder))

    def _dump(
        self, process: psutil.Process, to: Path, fork: bool, dumped: dict[int, _Dumped], clock: Clock
    ) -> bool:
        """Returns whether the process runs the agent."""
        pid = process.pid
        try:
            if not (connection := agent.dial(process)):
                return False
            with agent.AgentProcess(pid, connection, "agent", self._progress) as live:
                self.redaction.protect(live)
                self._meet(process, to, dumped, clock)
                if pid not in dumped:
                    return False
                dumped[pid].peaks.wait_for_calm()
                sample = tracking.read(live)
                dumped[pid].recorder.add(
                    "reading",
                    work=sample.work,
                    rss_bytes=sample.rss_bytes,
                    peak_rss_bytes=sample.peak_rss_bytes,
                )
                dumped[pid].recorder.dump(live, fork=fork)
        except (agent.ProcessEndedError, psutil.NoSuchProcess):
            self._progress.note(f"Process {pid} ended before its dump was whole.")
        except CaptureError as error:
            if pid not in dumped or not dumped[pid].recorder.files:
                raise
            # The earlier dumps still give a verdict.
            dumped[pid].recorder.notice("no dump", f"{error.message} {error.hint}")
        return True


def _environment(trace: bool) -> dict[str, str]:
    return os.environ | {
        "RUBYOPT": f"{os.environ.get('RUBYOPT', '')} -r{_agent_without_spaces()}".strip(),
        "HEAPGRAPH_TRACE": str(int(trace)),
        "HEAPGRAPH_LISTEN": "1",
    }


def _agent_without_spaces() -> Path:
    """RUBYOPT has no quoting, and RUBYLIB will not do instead: a start script that sets it would not boot."""
    if not _has_space(agent.AGENT_FILE):
        return agent.AGENT_FILE
    source = agent.AGENT_FILE.read_bytes()
    parent = Path(f"/var/tmp/heapgraph-{os.geteuid()}") if _has_space(folders.cache()) else folders.cache()
    copy = parent / f"agent-{hashlib.sha256(source).hexdigest()[:16]}" / agent.AGENT_FILE.name
    try:
        if folders.private(parent).lstat().st_uid != os.geteuid():
            raise PermissionError(errno.EPERM, "another user owns the folder")
        folders.private(copy.parent)
        write_private(copy, source)
    except OSError as error:
        raise CaptureError(
            f"The agent's path has a space, which RUBYOPT cannot hold, and it cannot be copied to {parent}: "
            f"{error.strerror}.",
            "Set HEAPGRAPH_CACHE to a folder of yours without a space in its path.",
        ) from None
    return copy


def _has_space(path: Path) -> bool:
    return any(character.isspace() for character in str(path))


def _has_keyboard() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
