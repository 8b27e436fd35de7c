"""One process in a hunt: its connection, its time line and the verdict so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from heapgraph.api.graph import Graph
from heapgraph.api.hunt.requests import plans_for
from heapgraph.api.hunt.tracker import Tracker
from heapgraph.api.leaks import Examined
from heapgraph.api.leaks.gathering import gather, with_peak_heaps
from heapgraph.api.stored import StoredDump
from heapgraph.capture import tracking
from heapgraph.capture.agent import AgentProcess, ProcessEndedError
from heapgraph.capture.live import DumpDeclinedError
from heapgraph.capture.peaks import PeakWatch
from heapgraph.capture.recorder import Recorder
from heapgraph.common.clock import Clock
from heapgraph.common.errors import CaptureError, HeapgraphError
from heapgraph.common.timeline import Ending, Timeline
from heapgraph.diagnosis.verdict import Diagnosis, judge
from heapgraph.diagnosis.watchlist import watchlist

_MAX_CONTAINERS = 30  # of a census, to keep the time line small
_NO_STACKS = "So the line that adds to a holder may be missing."


class Target:
    def __init__(
        self,
        graph: Graph,
        process: AgentProcess,
        peak_connection: AgentProcess,
        command: str,
        folder: Path,
        clock: Clock,
        ending: Callable[[], Ending],
    ) -> None:
        """`ending` says how the process ended, once its connection has."""
        self.process, self.pid, self.command = process, process.pid, command
        self.recorder = Recorder(
            folder / str(process.pid), process.pid, command, "hunt", clock, bool(process.redact)
        )
        self.has_ended = False
        self.diagnosis: Diagnosis | None = None
        self.unloaded: list[Path] = []  # these cannot be taken again, so they stay for a later command
        self.loaded_at = clock.now()
        self._graph, self._clock, self._ending = graph, clock, ending
        self._tracker = Tracker(process, self.recorder)
        self._dumps: list[StoredDump] = []
        self._loaded_files = self._examined_files = 0
        self._gathered = gather([], self.timeline)
        self._traces = False
        self.read()
        self._peaks = PeakWatch(peak_connection, self.recorder)

    @property
    def timeline(self) -> Timeline:
        return self.recorder.timeline

    @contextmanager
    def may_end(self) -> Iterator[None]:
        """A worker may be replaced at any time. What is known of it by then still counts."""
        try:
            yield
        except ProcessEndedError:
            self.has_ended, ending = True, self._ending()
            self._peaks.stop()
            words = {"killed": "was killed", "exited": "ended", "running": "hung up"}[ending]
            self.recorder.notice("ended", f"Process {self.pid} {words} during the hunt.")
            self.recorder.add("end", ending=ending)
        except CaptureError as error:
            if not self._dumps:
                raise
            self.has_ended = True
            self.recorder.notice("lost", f"{error.message} So this is only what was known by then.")
            self.recorder.add("end", ending="running")

    def read(self) -> None:
        sample = tracking.read(self.process)
        sizes = self._tracker.sizes_in(sample)
        self.recorder.add(
            "reading",
            work=sample.work,
            live_objects=sample.live_objects,
            rss_bytes=sample.rss_bytes,
            peak_rss_bytes=sample.peak_rss_bytes,
            sizes=sizes or None,
        )
        if sample.loaded_files != self._loaded_files:
            self._loaded_files, self.loaded_at = sample.loaded_files, self.timeline.readings[-1].time
        with self._optional("no stacks", _NO_STACKS):
            self._tracker.note(sample)

    def survey(self) -> None:
        with self._optional("no ledger", "So only the dumps have figures of its memory."):
            if figures := self.process.memory_figures():
                self.recorder.add("ledger", work=self.timeline.readings[-1].work, **figures.known())
        with self._optional("no census", "So only the dumps show new growth."):
            self.recorder.add("census", containers=tracking.census(self.process)[:_MAX_CONTAINERS])

    def start_tracing(self) -> None:
        with self._optional("no tracing", "So the dumps have no allocation sites."):
            if not self.process.stats().tracing:
                self.process.trace_until_dump()
                self._traces = True

    def dump(self, round_number: int) -> None:
        self._peaks.wait_for_calm()
        self.read()
        try:
            self.recorder.dump(self.process, f"round-{round_number}" if round_number > 1 else "")
        except CaptureError as error:
            # Without any dump, a fault such as a folder that cannot be written is the user's to mend first.
            if isinstance(error, ProcessEndedError) or not (
                self.recorder.files or isinstance(error, DumpDeclinedError)
            ):
                raise
            if not self.timeline.has_notice("no dump"):
                self.recorder.notice("no dump", f"{error.message} {error.hint}")
        self.read()
        if self._traces:
            self._traces = False
            self.process.trace_allocations(False)

    def examine(self) -> None:
        """If a later dump cannot be loaded, as on a full disk, the earlier ones still give a verdict."""
        files = self.recorder.files
        store, new = self._graph._store, files[self._examined_files :]
        try:
            dumps = [*self._dumps, *(StoredDump.load_alone(store, file) for file in new)]
            if len(dumps) > len(self._dumps):
                self._gathered, self._dumps = gather(dumps, self.timeline), dumps
        except HeapgraphError as error:
            if not self._dumps:
                raise
            self.unloaded += new
            self.recorder.notice("not loaded", f"{error.message} So the verdict rests on the earlier dumps.")
        self._examined_files = len(files)
        self.judge()

    def judge(self) -> None:
        self.diagnosis = judge(self._gathered.evidence)

    def track(self) -> None:
        if not self.diagnosis or len(self._gathered.dumps) < 2 or self.timeline.has_notice("no tracking"):
            return
        watched = self._tracker.lacking(watchlist(self._gathered.evidence, self.diagnosis))
        if watched:
            with self._optional("no tracking", "So the verdict rests on dumps alone, and has no stacks."):
                self._tracker.add(plans_for(self._gathered.dumps, watched))

    def view(self) -> list[str]:
        """A line for each suspect."""
        lines = []
        for suspect in self.diagnosis.suspects if self.diagnosis else []:
            track = self.timeline.tracks.get(suspect.fingerprint)
            parts = [f"{track.sizes[0]:,} → {track.sizes[-1]:,}"] if track and track.sizes else []
            if suspect.app_line:
                parts.append(f"added at {suspect.app_line}")
            if track and track.removals:
                parts.append(f"{(track.evictions or track.removals)[0]} can remove entries")
            lines.append(f"{suspect.holders[0].path}  {', '.join(parts)}".rstrip())
        return lines

    def finish(self) -> None:
        """Switch off what is on in the process, and end its time line."""
        self._peaks.stop()
        if not self.has_ended:
            # After Ctrl-C a reply may be outstanding, so nothing more is asked: closing ends all probes.
            self.recorder.add("end", ending="running")
        self.process.close()

    def let_go(self) -> None:
        self._peaks.stop()
        self.process.close()

    def fetch_stacks(self) -> None:
        with self._optional("no stacks", _NO_STACKS):
            self._tracker.fetch_stacks()

    def examined(self) -> Examined:
        """What `leaks` finds in the folder, from what is loaded already."""
        self.examine()
        if self._dumps:
            with suppress(HeapgraphError):  # the next command that reads the folder tries again
                self._dumps[-1].add_timeline(self.timeline.up_to(self._dumps[-1].info.time or ""))
        at_peaks = []
        for file in self.recorder.peak_files:
            try:
                at_peaks.append(StoredDump.load(self._graph._store, file))
            except HeapgraphError:  # as on a full disk; the peak is then told without its dump
                self.unloaded.append(file)
        gathered = with_peak_heaps(self._gathered, at_peaks)
        return Examined(gathered, judge(gathered.evidence))

    @contextmanager
    def _optional(self, code: str, consequence: str) -> Iterator[None]:
        """The agent declines what would be unsafe. The hunt goes on without it."""
        try:
            yield
        except ProcessEndedError:
            raise
        except CaptureError as error:
            if not self.timeline.has_notice(code):
                self.recorder.notice(code, f"{error.message} {consequence}")
