"""What was seen of one process between its dumps: `timeline.jsonl`, in the folder of those dumps.

The file is only ever appended to, one JSON object a line, so a cut costs its last line and no more. Every record has
a `kind` and a `time`, and stands alone: a writer needs no memory of earlier records. Readers skip kinds and keys that
they do not know, so the format's number changes only when a meaning does.
docs/reference/formats.md lists the records.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from heapgraph.common.fields import count, moment, optional, texts, typed
from heapgraph.common.frames import Stack
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.redaction import without_arguments, without_labels
from heapgraph.common.rises import Activity, PeakDump, Rise, activity_of, peak_dump_of, rise_of, work_name

FILE_NAME = "timeline.jsonl"
PEAK_PREFIX = "peak-"  # of the files of dumps at peaks, which are no part of a series
FORMAT = 1
RECORDING = "recording"  # the `source` of a time line that the agent wrote by itself
WATCHING_SOURCES = ("hunt", RECORDING)
_END_RECORD_BYTES = 1000  # at most

Ending = Literal["running", "exited", "killed"]
Record = Mapping[str, Any]


class Reading(NamedTuple):
    time: float  # seconds since 1970
    work: int  # the objects that the application has allocated so far
    rss_bytes: int | None


class Limit(NamedTuple):
    bytes: int
    used_bytes: int  # by all that it covers


class Origin(NamedTuple):
    """Where a recorded process ran. The last four tell a reader whether it still does."""

    host: str
    release: str | None
    is_fork: bool
    pace: float  # the seconds between its readings
    inode: int | None  # of its folder
    boot: str | None
    pid_namespace: int | None
    start_ticks: int | None


class LedgerReading(NamedTuple):
    time: float
    work: int
    figures: MemoryFigures


class Container(NamedTuple):
    address: int
    class_name: str
    entries: int
    bytes: int


class Census(NamedTuple):
    time: float
    containers: list[Container]
    work: int = 0  # only a recording has it


class DumpRecord(NamedTuple):
    time: float
    work: int
    file: str  # from the time line's folder
    dump_time: str  # the `time` of its sidecar, which identifies it wherever the file goes
    at_exit: bool = False


class Notice(NamedTuple):
    """Something that limits the evidence. `code` is for programs, and `text` for people."""

    code: str
    text: str


@dataclass
class Track:
    """The size of one suspect's holders over time, and the stacks that added to them."""

    key: str  # the suspect's fingerprint
    growths: list[str] = field(default_factory=list)  # the names of the growths that the suspect joins
    addresses: list[int] = field(default_factory=list)  # of the holders
    trend: str | None = None  # what the dumps showed when tracking began
    is_whole: bool = False  # all its holders are measured
    is_probed: bool = False  # the code that may add to the holders is watched
    removals: list[str] | None = None  # lines that can remove entries; None if there was no search
    evictions: list[str] = field(default_factory=list)  # those of them that depend on a size or an age
    times: list[float] = field(default_factory=list)
    work: list[int] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # entries, or the bytes of strings
    stacks: list[Stack] = field(default_factory=list)  # most objects first
    fed_by: list[tuple[str | None, int]] = field(default_factory=list)  # requests and jobs, and their objects


@dataclass
class Timeline:
    pid: int | None = None
    command: str = ""
    source: str = ""  # what wrote it: "hunt", "run" or RECORDING
    origin: Origin | None = None  # of a recording
    limit: Limit | None = None  # at the latest reading
    first_time: float = 0.0
    last_time: float = 0.0  # of any record
    readings: list[Reading] = field(default_factory=list)
    ledgers: list[LedgerReading] = field(default_factory=list)
    censuses: list[Census] = field(default_factory=list)
    dumps: list[DumpRecord] = field(default_factory=list)
    tracks: dict[str, Track] = field(default_factory=dict)
    rises: dict[int, Rise] = field(default_factory=dict)  # by their ids, each as last heard of
    peak_dumps: list[PeakDump] = field(default_factory=list)
    activities: list[Activity] = field(default_factory=list)
    high_water_marks: tuple[int, int] | None = None  # of RSS, at the first reading and at the latest
    notices: list[Notice] = field(default_factory=list)
    ending: Ending = "running"  # as last seen
    records: list[Record] = field(default_factory=list)  # all that the rest was made of
    damaged_lines: int = 0

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Timeline":
        timeline = cls()
        for record in records:
            timeline.add(record)
        return timeline

    @property
    def seconds(self) -> float:
        """From the first reading or dump to the last."""
        times = [each.time for series in (self.readings, self.dumps) for each in (*series[:1], *series[-1:])]
        return max(times) - min(times) if times else 0.0

    @property
    def is_watched(self) -> bool:
        """Whether the agent worked in the process between the dumps."""
        return self.source in WATCHING_SOURCES

    @property
    def role(self) -> tuple[str, bool]:
        """What the workers of a recording have in common, and their master has not."""
        return self.command, bool(self.origin and self.origin.is_fork)

    def has_notice(self, code: str) -> bool:
        return any(notice.code == code for notice in self.notices)

    def redacted(self) -> "Timeline":
        return Timeline.of(map(without_values, self.records))

    def up_to(self, dump_time: str) -> "Timeline":
        """What was known before the dump after this one was taken."""
        at = [each.dump_time for each in self.dumps].index(dump_time)
        starts = [index for index, record in enumerate(self.records) if record["kind"] == "dump"]
        if at + 1 == len(starts):
            return self
        return Timeline.of(self.records[: starts[at + 1]])

    def add(self, record: Record) -> None:
        """Raises ValueError, TypeError or KeyError for a damaged record, and then changes nothing."""
        time = moment(record["time"])
        match typed(record["kind"], str):
            case "start":
                origin = _origin(record) if record.get("source") == RECORDING else None
                self.pid, self.origin, self.first_time = optional(record.get("pid"), count), origin, time
                self.command, self.source = str(record.get("command", "")), str(record.get("source", ""))
            case "reading":
                self._add_reading(time, record)
            case "ledger":
                figures = MemoryFigures.among(record)
                self.ledgers.append(LedgerReading(time, count(record["work"]), figures))
            case "census":
                containers = [_container(*each) for each in record["containers"]]
                self.censuses.append(Census(time, containers, count(record.get("work", 0))))
            case "dump":
                work, file = count(record["work"]), str(record["file"])
                self.dumps.append(
                    DumpRecord(time, work, file, str(record["dump_time"]), record.get("at_exit") is True)
                )
            case "track":
                self._add_track(record)
            case "stacks":
                stacks = [Stack(count(each["objects"]), texts(each["frames"])) for each in record["stacks"]]
                fed_by = [(work_name(name), count(objects)) for name, objects in record.get("fed_by", [])]
                track = self._track(record["key"])
                track.stacks, track.fed_by = stacks, fed_by
            case "rise":
                rise = rise_of(record)
                self.rises = {**self.rises, rise.id: rise}  # another thread may be reading them
            case "peak dump":
                self.peak_dumps.append(peak_dump_of(record))
            case "activities":
                self.activities = [*map(activity_of, record["totals"])]
            case "notice":
                self.notices.append(Notice(str(record["code"]), str(record["text"])))
            case "end":
                self.ending = _ENDINGS[record["ending"]]
        self.last_time = max(self.last_time, time)
        self.records.append(record)

    def _add_reading(self, time: float, record: Record) -> None:
        # The agent's own allocations are an estimate, so work may seem to fall a little.
        work = max([count(record["work"]), *(each.work for each in self.readings[-1:])])
        sizes = {key: count(size) for key, size in typed(record.get("sizes", {}), dict).items()}
        limit = (
            Limit(count(record["limit_bytes"]), count(record["used_bytes"]))
            if "limit_bytes" in record
            else None
        )
        if highest := optional(record.get("peak_rss_bytes"), count):
            self.high_water_marks = (self.high_water_marks or (highest, 0))[0], highest
        self.readings.append(Reading(time, work, optional(record.get("rss_bytes"), count)))
        self.limit = limit
        for key, size in sizes.items():
            track = self._track(key)
            track.times.append(time)
            track.work.append(work)
            track.sizes.append(size)

    def _add_track(self, record: Record) -> None:
        details = {
            "growths": texts(record.get("growths", [])),
            "addresses": [count(each) for each in record.get("addresses", [])],
            "trend": optional(record.get("trend"), str),
            "is_whole": record.get("is_whole") is True,
            "is_probed": record.get("is_probed") is True,
            "removals": optional(record.get("removals"), texts),
            "evictions": texts(record.get("evictions", [])),
        }
        vars(self._track(record["key"])).update(details)

    def _track(self, key: str) -> Track:
        return self.tracks.setdefault(typed(key, str), Track(key))


_ENDINGS: dict[str, Ending] = {"running": "running", "exited": "exited", "killed": "killed"}


class NewerFormatError(Exception):
    pass


def without_values(record: Record) -> Record:
    """Arguments of the command and the texts of labels may be secrets."""
    command = {"command": without_arguments(str(record["command"]))} if "command" in record else {}
    return {**without_labels(record), **command}


def encode(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"))


def decode(lines: Iterable[str | bytes]) -> list[Timeline]:
    """One time line for each `start` record: a second hunt into the same folder appends its own."""
    timelines: list[Timeline] = []
    is_cut = False
    for line in (each for each in lines if each.strip()):
        if timelines and is_cut:  # only the last line may be incomplete without being damage
            timelines[-1].damaged_lines += 1
        try:
            record = json.loads(line)
            if record["kind"] == "start":
                if count(record["format"]) > FORMAT:
                    raise NewerFormatError
                timelines.append(Timeline.of([record]))
            else:
                timelines[-1].add(record)
            is_cut = False
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            is_cut = True
    return timelines


def timeline_files(dump: Path) -> list[Path]:
    """The time lines that may list a dump. The dumps of a hunt's later rounds lie one folder further down."""
    return [path for folder in dump.absolute().parents[:2] if (path := folder / FILE_NAME).is_file()]


def has_ended(path: Path) -> bool:
    """Whether the file's last record is an `end`."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _END_RECORD_BYTES, 0))
        return file.read().rstrip().rpartition(b"\n")[2].startswith(b'{"kind":"end"')


def _origin(record: Record) -> Origin:
    return Origin(
        str(record["host"]),
        optional(record.get("release"), str),
        record.get("is_fork") is True,
        moment(record["pace"]),
        optional(record.get("inode"), int),
        optional(record.get("boot"), str),
        optional(record.get("pid_namespace"), int),
        optional(record.get("start_ticks"), int),
    )


def _container(address: Any, class_name: Any, entries: Any, size: Any) -> Container:
    return Container(count(address), str(class_name), count(entries), count(size))
