"""The processes of a hunt: finding them, connecting, and letting go of those that do no work."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.api.graph import Graph
from heapgraph.api.hunt.loop import Hunted
from heapgraph.api.hunt.target import Target
from heapgraph.api.redaction.live import live_redaction
from heapgraph.capture import processes, remote, targets
from heapgraph.capture.agent import AgentProcess, ProcessEndedError
from heapgraph.capture.endings import EndingWatch, ending_of_status
from heapgraph.capture.program import Program
from heapgraph.capture.targets import ProcessInfo
from heapgraph.capture.workers import family_among, family_of
from heapgraph.common.clock import Clock
from heapgraph.common.errors import CaptureError
from heapgraph.common.progress import Progress
from heapgraph.common.timeline import Ending

_ENDING_SECONDS = 3.0  # from the end of a connection to the end of its process
_LONG_LIVED_SECONDS = 600.0  # a process of this age has had longer to leak than a hunt watches it


class Targets:
    def __init__(
        self,
        graph: Graph,
        target: int | Program,
        via: str | None,
        folder: Path,
        clock: Clock,
        load_agent: bool,
    ) -> None:
        self.all: list[Target] = []
        self._far_side: list[ProcessInfo] = []
        self._tried: set[int] = set()
        self._load_agent = load_agent
        self._unattachable: dict[int, CaptureError] = {}
        self._redaction = live_redaction(graph.redact)
        self._graph, self._target, self._via, self._folder, self._clock = graph, target, via, folder, clock

    @property
    def living(self) -> list[Target]:
        return [target for target in self.all if not target.has_ended]

    @property
    def has_ended(self) -> bool:
        """A program that is starting has no process with an agent yet."""
        return not self.living and (not isinstance(self._target, Program) or self._target.status is not None)

    def each(self, action: Callable[[Target], None]) -> None:
        for target in self.living:
            with target.may_end():
                action(target)

    def gather(self) -> None:
        """Connect to the processes that have appeared, and let go of masters and of those that have gone."""
        if self.all and self.has_ended:
            return
        wanted = self._wanted()
        if not wanted and self.has_ended:
            return
        for target in self.living:
            if target.pid not in wanted:
                with target.may_end():
                    target.read()  # tells how it ended, if it has
        self._let_go([target for target in self.all if target.has_ended or target.pid not in wanted])
        known = {*(target.pid for target in self.all), *self._unattachable}
        for pid in [pid for pid in wanted if pid not in known]:
            with suppress(psutil.NoSuchProcess, ProcessEndedError):
                self._add(pid, self._redaction.command(wanted[pid]))
        if self._unattachable and not self.all:
            raise next(iter(self._unattachable.values()))

    def largest_long_lived(self) -> Target | None:
        """Of the processes that may hold their leak already. Workers are alike, so the largest stands for all."""

        def is_long_lived(target: Target) -> bool:
            with suppress(psutil.Error):
                age = time.time() - psutil.Process(target.pid).create_time()
                return self._load_agent or age >= _LONG_LIVED_SECONDS
            return False

        found = [] if self._via else filter(is_long_lived, self.living)
        return max(found, key=lambda target: target.timeline.readings[-1].rss_bytes or 0, default=None)

    def keep(self, busy: Sequence[Hunted]) -> None:
        """Settle which processes are hunted, and begin their time lines. If none lives, it is those that ended."""
        idle = [target for target in self.living if target not in busy]
        self._let_go([target for target in self.all if busy and target not in busy])
        for target in idle:
            self.notice(
                "left out", f"Process {target.pid} ({target.command}) had no traffic, and was not judged."
            )
        for error in self._unattachable.values():
            self.notice("left out", f"{error.message} So it was not judged.")
        for target in self.all:
            target.recorder.begin()

    def notice(self, code: str, text: str) -> None:
        for target in self.all:
            target.recorder.notice(code, text)

    def close(self) -> None:
        for target in self.all:
            target.finish()

    def _add(self, pid: int, command: str) -> None:
        ending = self._ending_of(pid)
        try:
            process = self._connect(pid, self._graph.progress)
        except CaptureError as error:
            # A child that cannot be attached to is no reason to give up on the others.
            if not self._load_agent or pid == self._target or isinstance(error, ProcessEndedError):
                raise
            self._unattachable[pid] = error
            return
        process.claim()
        # Its dumps are not announced, since they come from another thread.
        for_peaks = self._connect(pid, Progress())
        self.all.append(Target(self._graph, process, for_peaks, command, self._folder, self._clock, ending))

    def _let_go(self, unwanted: list[Target]) -> None:
        """A worker that was killed stays in the answer, though another has replaced it."""
        for target in unwanted:
            if target.timeline.ending != "killed":
                target.let_go()
                self.all.remove(target)

    def _wanted(self) -> dict[int, str]:
        """The command lines of the processes to hunt, by pid."""
        known = {target.pid for target in self.living}
        if self._via and isinstance(self._target, int):
            # Each look takes a login, so it is not repeated.
            self._far_side = self._far_side or remote.processes_via(self._via)
            commands = {each.pid: each.command for each in self._far_side}
            pids = family_among(self._far_side, self._target).serving
            return {pid: commands.get(pid, "") for pid in pids if pid not in self._tried - known}
        is_program = isinstance(self._target, Program)
        roots = (
            self._target.family()[:1] if isinstance(self._target, Program) else [processes.find(self._target)]
        )
        wanted = {}
        for pid in family_of(roots[0], self._load_agent).serving if roots else []:
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if not is_program or pid in known or targets.has_agent(process):
                    wanted[pid] = processes.title(process)
        return wanted

    def _ending_of(self, pid: int) -> Callable[[], Ending]:
        if self._via:  # only the end of the connection shows from here
            return lambda: "exited"
        program, watch = self._target, EndingWatch(psutil.Process(pid))

        def ending() -> Ending:
            is_own = isinstance(program, Program) and program.pid == pid
            status = program.wait(_ENDING_SECONDS) if isinstance(program, Program) and is_own else None
            return (
                watch.ending(0 if is_own else _ENDING_SECONDS) if status is None else ending_of_status(status)
            )

        return ending

    def _connect(self, pid: int, progress: Progress) -> AgentProcess:
        self._tried.add(pid)
        live = (
            remote.RemoteProcess(self._via, pid, progress)
            if self._via
            else targets.attach(pid, False, progress, self._load_agent)
        )
        if isinstance(live, AgentProcess):
            self._redaction.protect(live)
            return live
        live.close()
        raise CaptureError(
            f"Process {pid} is a JVM, and a hunt needs the agent in CRuby.",
            f"Compare dumps instead: heapgraph capture {pid} --every 1m",
        )
