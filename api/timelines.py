"""Fetches the time line that goes with some dumps, and picks the dumps that a verdict weighs."""

from collections.abc import Sequence
from datetime import datetime

from heapgraph.api.stored import StoredDump
from heapgraph.common.frames import Stack
from heapgraph.common.timeline import Timeline, Track, decode
from heapgraph.diagnosis.evidence import dumps_to_weigh


def timeline_of(dumps: Sequence[StoredDump]) -> Timeline:
    """The latest dump's time line, which covers the earlier dumps too. It is empty for plain dumps."""
    last = max(reversed(dumps), key=lambda dump: dump.info.time or "")
    if last.info.timeline:
        for timeline in decode(row["record"] for row in last.query("timeline-records")):
            return timeline.redacted() if last.is_exempt else timeline
    return _from_followed(last) if last.info.followed else Timeline()


def to_weigh(dumps: Sequence[StoredDump], timeline: Timeline) -> list[StoredDump]:
    """The dumps that a hunt's verdict rests on. An earlier hunt into the same folder has its own time line."""
    by_time = {dump.info.time: dump for dump in dumps}
    records = [each for each in timeline.dumps if each.dump_time in by_time]
    listed = [by_time[each.dump_time] for each in records]
    if not listed or any(dump not in listed and not dump.info.timeline for dump in dumps):
        return list(dumps)
    if timeline.source != "hunt":
        return listed
    return [listed[at] for at in dumps_to_weigh([each.work for each in records])]


def dump_times(dumps: Sequence[StoredDump], timeline: Timeline) -> list[float] | None:
    """By the time line's clock if it lists them all, since a process on another machine has a clock of its own."""
    recorded = {each.dump_time: each.time for each in timeline.dumps}
    stamps = [dump.info.time or "" for dump in dumps]
    if all(stamp in recorded for stamp in stamps):
        return [recorded[stamp] for stamp in stamps]
    times = [time for stamp in stamps if (time := _seconds(stamp)) is not None]
    return times if len(times) == len(dumps) else None


def _seconds(stamp: str) -> float | None:
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except ValueError:
        return None


def _from_followed(last: StoredDump) -> Timeline:
    """A `.followed` file has the sizes and stacks that a hunt read after this dump, and nothing else."""
    start, timeline = _seconds(last.info.time or "") or 0, Timeline()
    for row in last.query("followed-sizes"):
        times = [start + seconds for seconds in row["seconds"]]
        track = Track(
            row["fingerprint"], is_whole=row["is_whole"], times=times, work=row["work"], sizes=row["sizes"]
        )
        timeline.tracks[track.key] = track
    for row in last.query("surviving-stacks"):
        track = timeline.tracks.setdefault(row["fingerprint"], Track(row["fingerprint"]))
        track.stacks.append(Stack(row["objects"], row["frames"]))
    return timeline
