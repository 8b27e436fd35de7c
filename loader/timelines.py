"""Finds the time line that lists a dump, and makes nodes of it. They are added to a dump that is loaded already."""

from collections.abc import Iterator
from pathlib import Path

import xxhash

from heapgraph.common import timeline as timelines
from heapgraph.common.followed import SizeSeries
from heapgraph.common.progress import Progress
from heapgraph.common.timeline import Timeline, Track
from heapgraph.loader.outline import rises
from heapgraph.loader.outline.elements import Nodes
from heapgraph.loader.outline.tracks import track_nodes

LABELS = ("Timeline", "Followed", "Stack", *rises.LABELS)


def timeline_beside(dump: Path, dump_time: str | None, progress: Progress) -> Timeline | None:
    """As far as the next dump. A sidecar's `dump_time` tells which dump this is."""
    for path in timelines.timeline_files(dump) if dump_time else []:
        for timeline in read_timelines(path, progress):
            if dump_time and any(each.dump_time == dump_time for each in timeline.dumps):
                return timeline.up_to(dump_time)
            if any(each.dump_time == dump_time for each in timeline.peak_dumps):
                return timeline
    return None


def read_timelines(path: Path, progress: Progress) -> Iterator[Timeline]:
    try:
        with path.open("rb") as file:
            found = timelines.decode(file)
    except timelines.NewerFormatError:
        progress.warn(f"{path} comes from a newer heapgraph, so the verdict rests on the dumps alone.")
        return
    except OSError as error:
        progress.warn(f"Cannot read {path}: {error.strerror}. So the verdict rests on the dumps alone.")
        return
    if not found:
        progress.warn(f"{path} is damaged, so the verdict rests on the dumps alone.")
    for timeline in found:
        if timeline.damaged_lines:
            progress.warn(f"{timeline.damaged_lines:,} damaged lines of {path} were skipped.")
        yield timeline


def properties_of(timeline: Timeline) -> dict[str, str | bool]:
    """What a `Dump` node says of its time line."""
    digest = xxhash.xxh3_64_hexdigest("\n".join(map(timelines.encode, timeline.records)).encode())
    return {"timeline": digest, "followed": bool(timeline.tracks)}


def timeline_nodes(timeline: Timeline, is_redacted: bool) -> list[Nodes]:
    timeline = timeline.redacted() if is_redacted else timeline
    readings = timeline.readings
    columns = {
        "ending": timeline.ending,
        "seconds": [round(each.time - readings[0].time) for each in readings],
        "work": [each.work - readings[0].work for each in readings],
        "rss_bytes": [each.rss_bytes or 0 for each in readings],
        "records": [*map(timelines.encode, timeline.records)],
    }
    node = Nodes("Timeline", {name: [value] for name, value in columns.items()})
    return [
        node,
        *track_nodes([*map(_as_size_series, timeline.tracks.values())]),
        *rises.nodes_of_rises(timeline),
    ]


def _as_size_series(track: Track) -> SizeSeries:
    seconds = [round(time - track.times[0]) for time in track.times]
    work = [each - track.work[0] for each in track.work]
    return SizeSeries(track.key, track.is_whole, seconds, work, track.sizes, track.stacks)
