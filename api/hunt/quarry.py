"""One process in a hunt: its connection, its dumps and the verdict so far."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from heapgraph.api.dump import Dump
from heapgraph.api.graph import Graph
from heapgraph.api.hunt.orders import plans_for
from heapgraph.api.hunt.trail import Trail
from heapgraph.capture import tracking
from heapgraph.capture.agent import AgentProcess, ProcessEndedError
from heapgraph.capture.files import next_dump, whole_file
from heapgraph.common import followed
from heapgraph.common.errors import CaptureError
from heapgraph.diagnosis.report import LeakReport, ProcessReport
from heapgraph.diagnosis.traffic import DUMP_OBJECTS, has_traffic, unless_idle


class Quarry:
    def __init__(self, graph: Graph, process: AgentProcess, command: str) -> None:
        self.process, self.command = process, command
        self.pid = process.pid
        self.has_ended = False
        self.warnings: list[str] = []
        self.leaks: LeakReport | None = None
        self.trail: Trail | None = None
        self.busy_readings = 0  # since it last loaded a file
        self.busy_at = self.loaded_at = time.monotonic()
        self.judged_work = 0  # the objects that traffic allocated during the round that `leaks` rests on
        self._work = 0  # the same, in the round under way
        self._graph = graph
        self._reading = tracking.read(process)
        self._folder = Path()
        self._files: list[Path] = []  # of the round under way
        self._judged: list[Path] = []  # those that `leaks` rests on
        self._traces = False

    @contextmanager
    def may_end(self) -> Iterator[None]:
        """A worker may be replaced at any time. What is known of it by then still counts."""
        try:
            yield
        except ProcessEndedError:
            self.has_ended = True
            self.warnings.append(f"Process {self.pid} ended during the hunt.")

    def read(self, own_objects: int = 0) -> None:
        """`own_objects` are those that the agent may have allocated since the last reading."""
        before, self._reading = self._reading, tracking.read(self.process)
        if has_traffic(work := self._reading.work - before.work - own_objects):
            self._work += work
            self.busy_readings, self.busy_at = self.busy_readings + 1, time.monotonic()
        if self._reading.loaded_files != before.loaded_files:
            self.busy_readings, self.loaded_at = 0, time.monotonic()
        if self.trail:
            self.trail.note(self._reading)

    def begin_round(self, folder: Path) -> None:
        self._folder, self._files = folder, []
        try:
            self._traces = not self.process.stats().tracing
            self.process.trace_while_connected()
        except ProcessEndedError:
            raise
        except CaptureError as error:
            self.warnings.append(f"{error.message} So the dumps have no allocation sites.")

    def dump(self) -> None:
        self.process.dump(path := next_dump(self._folder, self.process.suffix))
        self._files.append(path)
        self.read(DUMP_OBJECTS)
        if len(self._files) == 1:
            self._work = 0

    def last_dump(self) -> None:
        self.dump()
        if self._traces:
            self.process.trace_allocations(False)

    def judge(self) -> None:
        self.leaks, self._judged = self._graph.leaks(*self._files), list(self._files)
        self.judged_work = self._work

    def begin_following(self) -> None:
        if not self.leaks or not (plans := plans_for(self._dumps(), self.leaks.suspects)):
            return
        try:
            self.trail = Trail(self.process, plans)
        except ProcessEndedError:
            raise
        except CaptureError as error:
            self.warnings.append(f"{error.message} So the verdict rests on dumps alone, and has no stacks.")

    def end_following(self) -> None:
        if self.trail:
            self.trail.finish()

    def take_in_trail(self) -> None:
        """Save it beside the last dump, which is then loaded anew, as the record is part of what it is."""
        if self.trail and (
            records := [record for record in self.trail.records if record.sizes or record.stacks]
        ):
            last, path = self._graph.dump(self._judged[-1]), followed.followed_path(self._judged[-1])
            if not last.facts.get("followed"):
                with whole_file(path) as file:
                    file.write(followed.encode(last.facts["time"], records))
                self._graph.drop(last.name)
            self.leaks = self._graph.leaks(*self._judged)
        self.trail = None

    def report(self) -> ProcessReport | None:
        """From the latest whole round, or from what there is of the first."""
        self.take_in_trail()
        if not self.leaks and self._files:
            self.judge()
        if not self.leaks:
            return None
        leaks = unless_idle(self.leaks, self.judged_work)
        worst = leaks.suspects[0] if leaks.verdict == "leak" else None
        if worst and not (worst.app_line or worst.stacks or worst.holders[0].kind == "native"):
            self.warnings.append(
                f"The hunt saw no line add to {worst.holders[0].path}. Code in C, or at the top level of a script, "
                "cannot be watched, so start from where the objects are allocated."
            )
        leaks = replace(leaks, warnings=[*leaks.warnings, *dict.fromkeys(self.warnings)])
        return ProcessReport(self.pid, self.command, [*map(str, self._judged)], leaks)

    def _dumps(self) -> list[Dump]:
        return [self._graph.dump(file) for file in self._judged]
