"""The nodes for the rises of RSS in a time line, and for its requests and jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from datetime import UTC, datetime
from typing import Any

from heapgraph.common.timeline import Timeline
from heapgraph.loader.outline.elements import Nodes

LABELS = ("Rise", "RiseStack", "Activity", "Feeder")


def nodes_of_rises(timeline: Timeline) -> list[Nodes]:
    """A column has no gaps, so a missing name is empty."""
    files = {each.rise: each.file for each in timeline.peak_dumps}
    rises = (
        (
            *(rise.id, datetime.fromtimestamp(rise.time, UTC).isoformat(timespec="milliseconds")),
            *(rise.rss_bytes, rise.bytes, rise.seconds, files.get(rise.id, "")),
            (rise.shares[0].name or "") if rise.shares else "",
            round(rise.shares[0].bytes / max(rise.bytes, 1), 2) if rise.shares else 0.0,
        )
        for rise in timeline.rises.values()
    )
    stacks = (
        (rise.id, share.name or "", stack.bytes, stack.frames)
        for rise in timeline.rises.values()
        for share in rise.shares
        for stack in share.stacks
    )
    feeders = (
        (track.key, name or "", objects)
        for track in timeline.tracks.values()
        for name, objects in track.fed_by
    )
    return [
        _nodes(
            "Rise", ["id", "time", "rss_bytes", "rise_bytes", "seconds", "dump_file", "name", "share"], rises
        ),
        _nodes("RiseStack", ["rise", "name", "bytes", "frames"], stacks),
        _nodes(
            "Activity", ["name", "runs", "raised_bytes", "largest_bytes"], map(astuple, timeline.activities)
        ),
        _nodes("Feeder", ["fingerprint", "name", "objects"], feeders),
    ]


def _nodes(label: str, columns: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> Nodes:
    listed = list(rows)
    return Nodes(label, {name: [row[at] for row in listed] for at, name in enumerate(columns)})
