"""Fetches what the dumps near the tops of rises hold."""

import re
from collections.abc import Sequence
from dataclasses import replace

from heapgraph.api.retention import retention_path
from heapgraph.api.stored import StoredDump, query_series
from heapgraph.common.notation import ARROW
from heapgraph.common.rises import PeakDump
from heapgraph.common.rows import Row
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.peak_report import PeakClass
from heapgraph.diagnosis.peaks import PeakHeap

_ACCUMULATIONS = 40
_ALL_CLASSES = 100_000
# These wrap C data too, and report all of its size.
_RUBYS_OWN = re.compile(
    r"\(|(Proc|Method|UnboundMethod|Binding|Enumerator|Time|Thread|Fiber|Random|ObjectSpace|RubyVM)\b|(Object|Dir|File::Stat)$"
)
_PARTS_OF_A_ROW = 10
# What leads to the thread, such as a pool, says nothing of the peak.
_ON_A_STACK = re.compile(r"(?:^|.* → )((?:Thread|Fiber)(?: \(local of | → ).*)")


def peak_heaps(
    timeline: Timeline, at_peaks: Sequence[StoredDump], ordinary: Sequence[StoredDump]
) -> dict[int, PeakHeap]:
    """By the id of each rise, from its largest dump among `at_peaks`."""
    by_time = {dump.info.time: dump for dump in at_peaks}
    records = [
        each for each in timeline.peak_dumps if each.dump_time in by_time and each.rise in timeline.rises
    ]
    usual = min(ordinary, key=lambda dump: dump.info.reachable_bytes, default=None)
    largest = {each.rise: each for each in sorted(records, key=lambda each: each.rss_bytes)}
    return {
        rise: _heap(by_time[record.dump_time], record, timeline.rises[rise].base_bytes, usual)
        for rise, record in largest.items()
    }


def _classes(dump: StoredDump) -> list[Row]:
    return dump.query("live-and-dead", limit=_ALL_CLASSES)


def _heap(dump: StoredDump, record: PeakDump, base_bytes: int, usual: StoredDump | None) -> PeakHeap:
    before = {row["class"]: row for row in _classes(usual)} if usual else {}
    rows = [row for row in _classes(dump) if before or not row["class"].startswith("(")]
    nothing = {"live_objects": 0, "live_bytes": 0}
    live = [
        PeakClass(row["class"], max(row["live_objects"] - old["live_objects"], 1), gained)
        for row in rows
        if (gained := row["live_bytes"] - (old := before.get(row["class"], nothing))["live_bytes"]) > 0
    ]
    dead = [
        PeakClass(row["class"], row["dead_objects"], row["dead_bytes"]) for row in rows if row["dead_objects"]
    ]
    wrappers = {row["class"] for row in rows if row["wraps_c_data"] and not _RUBYS_OWN.match(row["class"])}
    row = _accumulation(dump, sum(each.bytes for each in live), usual)
    holder, thread = _holder(dump, row) if row else (None, None)
    if (
        row and row["grows_by"] == "number"
    ):  # a few large objects vanish in the difference of their class's totals
        held = row["path"].rpartition(ARROW)[2]
        live = [
            replace(each, objects=max(each.objects, row["gained"])) if each.class_name == held else each
            for each in live
        ]
    return PeakHeap(
        dump.label,
        record.rss_bytes - base_bytes,
        sorted(live, key=lambda each: -each.bytes),
        sorted(dead, key=lambda each: -each.bytes),
        sorted((each for each in dead if each.class_name in wrappers), key=lambda each: -each.objects),
        holder,
        record.activities.get(thread) if thread else None,
        thread,
        record.is_collected,
    )


def _accumulation(dump: StoredDump, gained: int, usual: StoredDump | None) -> Row | None:
    """What has most of the gain, with the objects that it has `gained`."""
    before = {row["key"]: row for row in _accumulations(usual)} if usual else {}
    gains = [(row["bytes"] - before.get(row["key"], {}).get("bytes", 0), row) for row in _accumulations(dump)]
    most = max((gain for gain, _ in gains), default=0)
    if not is_most(2 * most, gained):
        return None
    # A thread holds several arrays, and one of them holds the rows: the widest of the nested accumulations is meant.
    row = max(
        (row for gain, row in gains if is_most(gain, most)), key=lambda row: row["objects"] / _depth(row)
    )
    return {**row, "gained": row["objects"] - before.get(row["key"], {}).get("objects", 0)}


def _holder(dump: StoredDump, row: Row) -> tuple[str | None, int | None]:
    """The named path of what holds it, and the thread on whose stack that lies, if any."""
    role = "owner" if row["grows_by"] == "number" else "itself"
    holdings = query_series("path-holders", dump, keys=[row["key"]])
    holding = next((each for each in holdings if each["role"] == role and each["addresses"]), None)
    if not holding:
        return None, None
    if not (on_a_stack := _ON_A_STACK.search(holding["path"])):
        return holding["path"], None
    owners = dump.look_up("owner-path", address=holding["addresses"][0])
    steps = retention_path(owners[0]["path"], 0, 0).steps if owners else []
    threads = [int(step.address, 16) for step in steps if step.class_name == "Thread" and step.address]
    return on_a_stack[1], threads[-1] if threads else None


def _depth(row: Row) -> int:
    """Each row of a collection may hold a few objects, which are then more than the rows, one level down."""
    return int(_PARTS_OF_A_ROW ** len(row["ancestors"]))


def _accumulations(dump: StoredDump) -> list[Row]:
    return dump.query("accumulations", limit=_ACCUMULATIONS)
