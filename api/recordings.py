"""Answers for a recording: picks the few processes whose dumps are worth loading, and reports on all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from heapgraph.api.leaks import Examined, report_on_process
from heapgraph.api.leaks.gathering import gather
from heapgraph.api.leaks.peak_heaps import peak_heaps
from heapgraph.api.store import Store
from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import DumpError, HeapgraphError, NotFoundError
from heapgraph.common.recordings import Recorded
from heapgraph.common.timeline import DumpRecord, Timeline
from heapgraph.diagnosis import wording
from heapgraph.diagnosis.evidence import DUMPS_FOR_A_VERDICT
from heapgraph.diagnosis.parameters import DEFAULTS
from heapgraph.diagnosis.peak_report import Peak
from heapgraph.diagnosis.recordings.courses import series_to_weigh, stays_below
from heapgraph.diagnosis.recordings.endings import Fate, fates
from heapgraph.diagnosis.recordings.summary import Member, merged_peaks, summarise
from heapgraph.diagnosis.report import LeakReport, ProcessReport
from heapgraph.diagnosis.verdict import judge, rank_processes

# These bound how long an answer takes.
_MAX_SERIES = 4
_MAX_PEAK_DUMPS = 3


class Explained(NamedTuple):
    report: LeakReport
    dumps: list[StoredDump]  # all that it rests on


def explain(store: Store, recorded: Sequence[Recorded], all_fixes: bool = False) -> Explained:
    # A process that was stopped between its start and its first reading has told nothing.
    if not (recorded := [each for each in recorded if each.timeline.readings]):
        raise DumpError("The recording has no reading yet.", "Let the process run for a few seconds.")
    processes = [_Process(store, *each) for each in zip(recorded, fates(recorded, DEFAULTS), strict=True)]
    examined = _examine(processes)
    for process in processes:
        process.member.learn_from([each.member for each in examined])
    _add_peak_dumps(processes, examined)
    ranked = _ranked(processes, examined)
    reports = [each.report(is_bystander, all_fixes) for each, is_bystander in ranked]
    warnings = [
        *(warning for each in reports if each is reports[0] or each.files for warning in each.leaks.warnings),
        *wording.recording_warnings(
            unsure=sum(each.fate == "unsure" for each in processes),
            damaged_lines=sum(each.recorded.timeline.damaged_lines for each in processes),
        ),
    ]
    report = replace(
        reports[0].leaks,
        processes=reports,
        peaks=merged_peaks(peak for each in reports for peak in each.leaks.peaks),
        recording=summarise([each.member for each, _ in ranked], sum(each.is_bystander for each in reports)),
        warnings=list(dict.fromkeys(warnings)),
    )
    used = [(*each.examined.gathered.used, *each.examined.gathered.at_peaks) for each, _ in ranked]
    return Explained(report, [dump for dumps in used for dump in dumps])


class _Process:
    """It is judged by its time line alone until `examine`."""

    def __init__(self, store: Store, recorded: Recorded, fate: Fate) -> None:
        self._store, self.recorded, self.fate = store, recorded, fate
        self.timeline = recorded.timeline.redacted() if store.guard.choice else recorded.timeline
        if fate == "killed":
            self.timeline.add({"kind": "end", "time": self.timeline.last_time, "ending": "killed"})
        self.series = [each for each in self.timeline.dumps if self._name_of(each.file)]
        self._loaded: dict[str, StoredDump | None] = {}
        self.examined = _judged([], self.timeline)
        self.member = Member(str(recorded.folder), self.timeline, self.examined.diagnosis, DEFAULTS)

    def examine(self) -> None:
        self._drop_torn_down_dump()
        found = self._weigh(is_late=False)
        suspects = found.diagnosis.suspects
        # A leak that began late in a long life shows in its last dumps alone.
        if found.diagnosis.verdict != "leak" and any(each.trend == "started" for each in suspects):
            late = self._weigh(is_late=True)
            found = late if late.diagnosis.verdict == "leak" else found
        self._accept(found)
        for dump in found.gathered.dumps[-1:]:
            with suppress(HeapgraphError):  # it is only for the user's own queries
                dump.add_timeline(self.timeline)

    def peak_file(self, peak: Peak) -> tuple[int, str] | None:
        """The RSS and the file of its largest dump of that peak."""
        own = [
            each
            for each in self.examined.diagnosis.peaks
            if (each.name, each.app_line) == (peak.name, peak.app_line)
        ]
        rises = {
            rise.id
            for rise in self.timeline.rises.values()
            if any(rise.top_time in each.times for each in own)
        }
        records = (
            each for each in self.timeline.peak_dumps if each.rise in rises and self._name_of(each.file)
        )
        return max(((each.rss_bytes, each.file) for each in records), default=None)

    def add_peak_dump(self, file: str, usual: Sequence[StoredDump]) -> None:
        if not (dump := self._load(file)):
            return
        gathered = self.examined.gathered
        at_peaks = [*gathered.at_peaks, dump]
        evidence = replace(gathered.evidence, peak_heaps=peak_heaps(self.timeline, at_peaks, usual))
        self._accept(Examined(gathered._replace(evidence=evidence, at_peaks=at_peaks), judge(evidence)))

    def report(self, is_bystander: bool, all_fixes: bool) -> ProcessReport:
        gathered = self.examined.gathered
        leaks = report_on_process(Examined(gathered, self.member.diagnosis), all_fixes)
        return ProcessReport(
            self.timeline.pid,
            self.timeline.command,
            [str(dump.file) for dump in gathered.used],
            replace(leaks, rss=None)
            if is_bystander
            else leaks,  # a thousand curves would be most of the answer
            is_bystander,
            [str(dump.file) for dump in gathered.at_peaks],
            self.member.life,
        )

    def _accept(self, examined: Examined) -> None:
        self.examined, self.member.diagnosis = examined, examined.diagnosis
        self.member.has_dumps = bool(examined.gathered.dumps)

    def _weigh(self, is_late: bool) -> Examined:
        """A dump that cannot be loaded gives way to its neighbour."""
        while True:
            places = series_to_weigh([each.work for each in self.series], DEFAULTS)
            chosen = self.series[-DUMPS_FOR_A_VERDICT:] if is_late else [self.series[at] for at in places]
            dumps = [dump for each in chosen if (dump := self._load(each.file))]
            if len(dumps) == len(chosen):
                return _judged(dumps, self.timeline)
            self.series = [each for each in self.series if self._loaded.get(each.file, True)]

    def _drop_torn_down_dump(self) -> None:
        """By its exit a process may have let go of what leaked, and that dump would clear it."""
        match self.series[-2:]:
            case [earlier, DumpRecord(at_exit=True) as last]:
                before, after = self._load(earlier.file), self._load(last.file)
                if before and after and after.info.used_bytes < before.info.used_bytes:
                    self.series.pop()

    def _name_of(self, file: str) -> str | None:
        """Somebody may have unpacked it."""
        return next((name for name in (file, file.removesuffix(".gz")) if name in self.recorded.dumps), None)

    def _load(self, file: str) -> StoredDump | None:
        if file not in self._loaded:
            self._loaded[file], name = None, self._name_of(file) or ""
            shown = self.recorded.folder / name
            try:
                path = self.recorded.fetch(name)
                dump = StoredDump.load_alone(self._store, path, member=None if path == shown else shown)
            except (DumpError, NotFoundError) as error:  # it is damaged, or the agent has just made room
                self._store.progress.warn(f"{error.message} So {shown} was left out.")
                return None
            times = [each.dump_time for each in self.timeline.dumps]
            if dump.info.time not in times + [each.dump_time for each in self.timeline.peak_dumps]:
                self._store.progress.warn(f"{shown} lacks its own sidecar, and was left out.")
                return None
            self._loaded[file] = dump
        return self._loaded[file]


def _judged(dumps: Sequence[StoredDump], timeline: Timeline) -> Examined:
    gathered = gather(dumps, timeline)
    return Examined(gathered, judge(gathered.evidence))


def _examine(processes: Sequence[_Process]) -> list[_Process]:
    """A slow leak may not show in RSS, so each program's latest process with enough dumps is always examined."""

    def is_whole(process: _Process) -> bool:
        return len(process.series) >= DUMPS_FOR_A_VERDICT

    dumped = sorted((each for each in processes if each.series), key=lambda each: -each.timeline.first_time)
    latest = {each.timeline.role: each.member.release for each in reversed(dumped) if is_whole(each)}
    dumped.sort(key=lambda each: (not is_whole(each), not each.member.is_killed, -each.member.course.gained))
    examined: list[_Process] = []
    for process in dumped:
        role, member = process.timeline.role, process.member
        siblings = [each.member for each in examined if each.timeline.role == role]
        is_unseen_release = (
            is_whole(process)
            and member.release == latest[role]
            and all(each.release != member.release for each in siblings)
        )
        is_wanted = is_unseen_release or not any(each.stands_for(member) for each in siblings)
        # A single dump, as of an idle master, proves nothing.
        if is_wanted and len(examined) < _MAX_SERIES and (len(process.series) > 1 or not examined):
            process.examine()
            examined.append(process)
    return examined


def _add_peak_dumps(processes: Sequence[_Process], examined: Sequence[_Process]) -> None:
    peaks = merged_peaks(peak for each in processes for peak in each.member.diagnosis.peaks)
    for peak in peaks[:_MAX_PEAK_DUMPS]:
        found = [(best, at) for at, each in enumerate(processes) if (best := each.peak_file(peak))]
        if found:
            (_, file), at = max(found)
            process = processes[at]
            siblings = [each for each in (process, *examined) if each.timeline.role == process.timeline.role]
            process.add_peak_dump(
                file, next(filter(None, (each.examined.gathered.dumps for each in siblings)), [])
            )


def _ranked(processes: Sequence[_Process], examined: Sequence[_Process]) -> list[tuple[_Process, bool]]:
    """Worst first, each with whether it is a bystander: it was not killed, and its dumps would not have mattered."""

    def is_covered(member: Member) -> bool:
        is_level = stays_below(member.course, member.course.first_bytes, DEFAULTS)
        return not member.is_killed and (is_level or any(each.member.stands_for(member) for each in examined))

    others = sorted(
        (each for each in processes if each not in examined), key=lambda each: -each.timeline.last_time
    )
    counted = [*examined, *(each for each in others if not is_covered(each.member))] or others[:1]
    order = rank_processes([each.member.diagnosis for each in counted], by_peaks=False)
    return [
        *((counted[at], is_bystander and counted[at] in examined) for at, is_bystander in order),
        *((each, True) for each in others if each not in counted),
    ]
