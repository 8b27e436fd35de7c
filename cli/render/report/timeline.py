"""RSS over time, with its peaks marked, in the coordinates of the report's chart."""

from datetime import datetime
from typing import NamedTuple

from heapgraph import LeakReport
from heapgraph.cli.render.words import signed_size
from heapgraph.common.sizes import duration

_HEADROOM = 1.12


class Mark(NamedTuple):
    left: float  # in percent, as is `bottom`
    bottom: float
    number: int  # of its peak
    title: str


class Chart(NamedTuple):
    points: str  # of a polygon in a box of 100 by 100
    levels: list[tuple[int, float]]  # bytes, and their height in percent
    marks: list[Mark]
    start: str
    length: str


def chart(leaks: LeakReport) -> Chart | None:
    if not (series := leaks.rss) or not series.seconds[-1]:
        return None
    highest, length = max(series.rss_bytes), series.seconds[-1]
    top, start = highest * _HEADROOM, datetime.fromisoformat(series.start)
    points = [
        (100 * at / length, 100 * rss / top) for at, rss in zip(series.seconds, series.rss_bytes, strict=True)
    ]
    marks = []
    for number, peak in enumerate(leaks.peaks, 1):
        for time in peak.times:
            left = 100 * (datetime.fromisoformat(time) - start).total_seconds() / length
            x, y = min(points, key=lambda point: (round(abs(point[0] - left), 1), -point[1]))
            marks.append(
                Mark(
                    round(x, 1), round(y, 1), number, f"{peak.name or 'Peak'} {signed_size(peak.rise_bytes)}"
                )
            )
    return Chart(
        " ".join(f"{x:.2f},{100 - y:.2f}" for x, y in [(points[0][0], 0), *points, (100, 0)]),
        [(level, round(100 * level / top, 1)) for level in (highest // 2, highest)],
        marks,
        f"{start:%Y-%m-%d %H:%M:%S} UTC",
        duration(length),
    )
