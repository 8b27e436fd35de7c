"""One spell of following the suspects of one process."""

import time
from collections.abc import Sequence
from dataclasses import replace

from heapgraph.api.hunt.orders import Plan, places_to_watch
from heapgraph.capture import tracking
from heapgraph.capture.agent import AgentProcess
from heapgraph.capture.tracking import Sample
from heapgraph.common.followed import Followed
from heapgraph.common.frames import app_line
from heapgraph.diagnosis.following import are_survivors, course_of
from heapgraph.diagnosis.sizes_over_time import SizeModel

# Stacks are fetched as they come, so that they outlive the process and survive Ctrl-C.
_READINGS_PER_FETCH = 5
_MODEL = SizeModel()


class Trail:
    def __init__(self, process: AgentProcess, plans: Sequence[Plan]) -> None:
        self._process = process
        sizes = tracking.track(process, [plan.order for plan in plans]).sizes
        self._plans = {
            plan.order.key: plan for plan in plans if (sizes.get(plan.order.key) or 0) >= plan.least_size
        }
        self._records = {
            key: Followed(key, plan.is_whole, [], [], [], []) for key, plan in self._plans.items()
        }
        self._began, self._first_work = time.monotonic(), tracking.read(process).work
        self._readings = 0
        self._runs: dict[str, tuple[int, int]] = {}  # of the lines that make objects, and the work by then
        self._fetched: dict[str, int] = {}
        self._widened: set[str] = set()

    @property
    def records(self) -> list[Followed]:
        return list(self._records.values())

    @property
    def is_settled(self) -> bool:
        """One certain leak is enough, and so is nothing left that more readings could tell."""
        return "rising" in map(self._course, self._plans) or all(map(self._is_done, self._plans))

    def note(self, reading: Sample) -> None:
        work = reading.work - self._first_work
        for key, record in self._records.items():
            if self._plans[key].order.has_size and (size := reading.sizes.get(key)) is not None:
                record.seconds.append(round(time.monotonic() - self._began))
                record.work.append(max(work, *record.work[-1:], 0))
                record.sizes.append(size)
        for key, runs in reading.runs.items():
            if runs > self._runs.get(key, (0, 0))[0]:  # they stop being counted once there are enough stacks
                self._runs[key] = runs, work
        self._readings += 1
        if self._readings % _READINGS_PER_FETCH == 0:
            self._widen(reading)
            if reading.additions != self._fetched:
                self._fetched = reading.additions
                self._fetch_stacks()

    def finish(self) -> None:
        self._fetch_stacks()
        tracking.untrack(self._process)

    def view(self) -> list[str]:
        """A line for each suspect."""
        lines = []
        for key, record in self._records.items():
            parts = [f"{record.sizes[0]:,} → {record.sizes[-1]:,}"] if record.sizes else []
            parts += [course] if (course := self._course(key)) != "open" else []
            parts += [f"added at {line}"] if (line := app_line(record.stacks)) else []
            lines.append(f"{self._plans[key].suspect.holders[0].path}  {', '.join(parts)}")
        return lines

    def _course(self, key: str) -> str:
        return course_of(self._plans[key].suspect, self._records[key], _MODEL).course

    def _is_done(self, key: str) -> bool:
        plan, record = self._plans[key], self._records[key]
        if not plan.order.has_size:
            return self._readings >= _MODEL.least_readings
        course = course_of(plan.suspect, replace(record, is_whole=True), _MODEL).course
        # Part of the holders cannot clear a suspect, so there is no waiting for them to level off.
        return course == "level" or (course == "slowing" and not plan.is_whole)

    def _widen(self, reading: Sample) -> None:
        """Watch the callers too, where the code that makes the objects is not the code that adds them."""
        places = {
            key: places_to_watch(leads)
            for key, leads in reading.leads.items()
            if leads and not reading.additions[key] and key in self._records.keys() - self._widened
        }
        if places:
            self._widened |= places.keys()
            tracking.watch_too(self._process, places)

    def _fetch_stacks(self) -> None:
        for key, stacks in tracking.stacks(self._process).items():
            if plan := self._plans.get(key):
                runs, work = self._runs.get(key, (0, 0))
                is_proof = plan.order.has_size or are_survivors(stacks, plan.kept_per_work * work, runs)
                self._records[key] = replace(self._records[key], stacks=stacks if is_proof else [])
