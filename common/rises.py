"""What the agent tells of each rise of RSS, and of the requests and jobs that ran."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from heapgraph.common.clock import iso_time
from heapgraph.common.fields import count, moment, texts, typed
from heapgraph.common.redaction import label_text


@dataclass(frozen=True)
class WeightedStack:
    bytes: int  # of the rise, touched by the thread since the sample before
    frames: list[str]  # "file:line:in method", innermost first


class Share(NamedTuple):
    """The part of a rise that one kind of request or job touched, or a thread outside any."""

    name: str | None
    thread: int  # the address of the thread of its largest run
    runs: int
    bytes: int
    largest_bytes: int  # of one run
    stacks: list[WeightedStack]  # largest first


class AllocatingSite(NamedTuple):
    file: str
    line: int
    share: float  # of one step of the rise


class Rise(NamedTuple):
    id: int
    time: float  # of its top
    seconds: float
    is_over: bool
    base_bytes: int
    rss_bytes: int
    shares: list[Share]  # by their largest run
    sites: list[AllocatingSite]
    marked_slots: tuple[int, int]  # the objects that survived a collection: before it, and at most during it
    ruby_bytes: int  # what Ruby itself allocated meanwhile, freed or not
    waiting_bytes: int  # whose thread had gone on to wait when its stack was sampled

    @property
    def bytes(self) -> int:
        return self.rss_bytes - self.base_bytes

    @property
    def top_time(self) -> str:
        return iso_time(self.time)


class PeakDump(NamedTuple):
    rise: int
    file: str  # from the time line's folder
    dump_time: str  # the `time` of its sidecar
    rss_bytes: int
    activities: dict[int, str]  # what each thread was doing, by its address
    is_collected: bool  # objects were freed between the step that called for it and the fork


@dataclass(frozen=True)
class Activity:
    """One kind of request or job, and by how much it has raised the process's highest RSS."""

    name: str
    runs: int
    raised_bytes: int
    largest_bytes: int  # in one run


def rise_of(record: Mapping[str, Any]) -> Rise:
    before, during = map(count, record["marked_slots"])
    return Rise(
        count(record["id"]),
        moment(record["top_time"]),
        moment(record["seconds"]),
        record["is_over"] is True,
        count(record["base_bytes"]),
        count(record["rss_bytes"]),
        [*map(_share, record["shares"])],
        [AllocatingSite(str(file), typed(line, int), moment(share)) for file, line, share in record["sites"]],
        (before, during),
        count(record["ruby_bytes"]),
        count(record["waiting_bytes"]),
    )


def peak_dump_of(record: Mapping[str, Any]) -> PeakDump:
    activities = {
        int(thread): label_text(str(name)) for thread, name in typed(record["activities"], dict).items()
    }
    file, time = str(record["file"]), str(record["dump_time"])
    return PeakDump(
        count(record["rise"]),
        file,
        time,
        count(record["rss_bytes"]),
        activities,
        record.get("is_collected") is True,
    )


def activity_of(record: Mapping[str, Any]) -> Activity:
    return Activity(
        label_text(str(record["name"])),
        *(count(record[name]) for name in ("runs", "raised_bytes", "largest_bytes")),
    )


def work_name(name: Any) -> str | None:
    return None if name is None else label_text(typed(name, str))


def _share(record: Mapping[str, Any]) -> Share:
    figures = [count(record[name]) for name in ("thread", "runs", "bytes", "largest_bytes")]
    stacks = [WeightedStack(count(each["bytes"]), texts(each["frames"])) for each in record["stacks"]]
    return Share(work_name(record["name"]), figures[0], figures[1], figures[2], figures[3], stacks)
