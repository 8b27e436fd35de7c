"""The processes of a hunt, which are all waited for, dumped and read in step."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from heapgraph.api.graph import Graph
from heapgraph.api.hunt.quarry import Quarry
from heapgraph.capture import processes, remote, targets
from heapgraph.capture.agent import AgentProcess, ProcessEndedError
from heapgraph.capture.program import Program
from heapgraph.capture.targets import ProcessInfo
from heapgraph.capture.workers import workers_among, workers_of
from heapgraph.common.errors import CaptureError


class Pack:
    def __init__(self, graph: Graph, target: int | Program, via: str | None) -> None:
        self.quarries: list[Quarry] = []
        self.warnings: list[str] = []
        self._far_side: list[ProcessInfo] = []
        self._tried: set[int] = set()
        self._graph, self._target, self._via = graph, target, via

    @property
    def living(self) -> list[Quarry]:
        return [quarry for quarry in self.quarries if not quarry.has_ended]

    @property
    def has_ended(self) -> bool:
        """A program that is starting has no process with an agent yet."""
        return self._target.status is not None if isinstance(self._target, Program) else not self.living

    def each(self, action: Callable[[Quarry], None]) -> None:
        for quarry in self.living:
            with quarry.may_end():
                action(quarry)

    def readings(self, pause: float, until: float) -> Iterator[None]:
        """Read every process, again and again, for as long as any lives."""
        while time.monotonic() < until and not self.has_ended:
            time.sleep(max(min(pause, until - time.monotonic()), 0))
            self.each(Quarry.read)
            yield

    def gather(self) -> None:
        """Connect to the processes that have appeared, and let go of masters and of those that have gone."""
        wanted = self._wanted()
        self._keep([quarry for quarry in self.living if quarry.pid in wanted])
        for pid, command in wanted.items():
            if pid not in {quarry.pid for quarry in self.quarries}:
                with suppress(psutil.NoSuchProcess, ProcessEndedError):
                    self.quarries.append(Quarry(self._graph, self._connect(pid), command))

    def leave_the_idle(self) -> None:
        """Wrappers such as foreman, and workers that get no share of the traffic."""
        busy = [quarry for quarry in self.living if quarry.busy_readings]
        for quarry in self.living if busy else []:
            if quarry not in busy:
                self.warnings.append(
                    f"Process {quarry.pid} ({quarry.command}) had no traffic, and was not judged."
                )
        self._keep(busy or self.living)

    def close(self) -> None:
        for quarry in self.quarries:
            quarry.process.close()

    def _keep(self, kept: list[Quarry]) -> None:
        for quarry in self.quarries:
            if quarry not in kept:
                quarry.process.close()
        self.quarries = kept

    def _wanted(self) -> dict[int, str]:
        """Their commands, by pid."""
        if self._via and isinstance(self._target, int):
            # Each look takes a login, so it is not repeated.
            self._far_side = self._far_side or remote.processes_via(self._via)
            commands = {each.pid: each.command for each in self._far_side}
            pids = workers_among(self._far_side, self._target) or [self._target]
            return {pid: commands.get(pid, "") for pid in pids if pid not in self._tried - self._known()}
        wanted = {}
        for process in self._local():
            with suppress(psutil.Error):
                wanted[process.pid] = processes.title(process)
        return wanted

    def _known(self) -> set[int]:
        return {quarry.pid for quarry in self.living}

    def _local(self) -> list[psutil.Process]:
        if isinstance(self._target, Program):
            known = self._known()
            family = [each for each in self._target.family() if each.pid in known or targets.has_agent(each)]
            return [process for process in family if not workers_of(process)]
        process = processes.find(self._target)
        return workers_of(process) or [process]

    def _connect(self, pid: int) -> AgentProcess:
        self._tried.add(pid)
        progress = self._graph.progress
        live = (
            remote.RemoteProcess(self._via, pid, progress)
            if self._via
            else targets.attach(pid, False, progress)
        )
        if isinstance(live, AgentProcess):
            return live
        live.close()
        compare = f"Compare dumps instead: heapgraph capture {pid} --every 1m"
        raise CaptureError(f"Process {pid} is a JVM, and a hunt needs the agent in CRuby.", compare)
