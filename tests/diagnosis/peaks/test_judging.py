"""Which rises are peaks, and whose. The time lines are written by hand."""

import pytest

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.parameters import DEFAULTS
from heapgraph.diagnosis.peak_report import PeakClass
from heapgraph.diagnosis.peaks import PeakHeap, find_peaks, highest_rss

MB = 1_000_000
EXPORT = ["app/export.rb:6:in rows", "app/reports.rb:14:in export"]


def share(name, megabytes, frames=EXPORT, runs=1, thread=1):
    size = megabytes * MB
    stacks = [{"bytes": size, "frames": frames}]
    return {
        "name": name,
        "thread": thread,
        "runs": runs,
        "bytes": size,
        "largest_bytes": size // runs,
        "stacks": stacks,
    }


def rise(*shares, number=1, time=100, megabytes=300, **fields):
    return {
        "kind": "rise",
        "time": time,
        "id": number,
        "top_time": time,
        "seconds": 2,
        "is_over": True,
        "base_bytes": 200 * MB,
        "rss_bytes": (200 + megabytes) * MB,
        "shares": [*shares],
        "sites": [],
        "marked_slots": [500_000, 900_000],
        "ruby_bytes": megabytes * MB,
        "waiting_bytes": 0,
        **fields,
    }


def reading(time, megabytes, **fields):
    return {"kind": "reading", "time": time, "work": time, "rss_bytes": megabytes * MB, **fields}


def in_use(megabytes):
    return MemoryFigures(slot_bytes=20 * MB, malloc_used_bytes=(megabytes - 20) * MB)


def peaks(*records, heap=None, collected=()):
    return find_peaks(Timeline.of(records), {1: heap} if heap else {}, collected, DEFAULTS)


def heap(live=0, dead=0, owners=(), activity=None, thread=None, name="Hash", objects=10_000):
    found = [[PeakClass(name, objects, size * MB)] if size else [] for size in (live, dead)]
    return PeakHeap("peak-1", 300 * MB, *found, [*owners], "Thread → Array", activity, thread)


def test_repeats_are_grouped_and_the_largest_comes_first():
    small = share("StatementJob", 60, ["app/statement.rb:3:in perform"])
    first, second = peaks(
        rise(small, megabytes=60),
        rise(share("Reports#export", 300), number=2, time=200),
        rise(small, number=3, time=300, megabytes=70),
    )
    assert (first.name, first.app_line, first.rise_bytes, first.is_large) == (
        "Reports#export",
        "app/export.rb:6",
        300 * MB,
        True,
    )
    assert (second.name, second.rise_bytes, len(second.times), second.is_large) == (
        "StatementJob",
        70 * MB,
        2,
        False,
    )


@pytest.mark.parametrize(("after", "is_peak"), [(130, True), (400, False)])
def test_a_rise_whose_memory_stays_in_use_is_no_peak(after, is_peak):
    collected = [(50, in_use(120)), (150, in_use(after))]
    assert bool(peaks(rise(share(None, 300)), reading(160, 500), collected=collected)) == is_peak


@pytest.mark.parametrize(("ending", "fatal"), [("running", []), ("exited", [False]), ("killed", [True])])
def test_a_rise_that_goes_on_is_a_peak_only_if_the_process_ends(ending, fatal):
    found = peaks(rise(share(None, 300), is_over=False), {"kind": "end", "time": 101, "ending": ending})
    assert [peak.is_fatal for peak in found] == fatal


def test_a_heap_that_is_sized_to_its_first_traffic_is_no_peak():
    shares = [share(f"Page#show{n}", 60, [f"app/page.rb:{n}:in show"], runs=30) for n in range(5)]
    assert peaks(rise(*shares)) == []


def test_a_bystander_is_never_named():
    busy = share("Home#index", 160, ["app/home.rb:2:in index"], runs=40, thread=2)
    assert peaks(rise(share("Reports#export", 140), busy))[0].name == "Reports#export"
    twin = share("Other#export", 160, ["app/other.rb:2:in export"], thread=2)
    even = rise(twin, share("Reports#export", 140))
    assert peaks(even) == []
    [peak] = peaks(even, heap=heap(live=250, activity="Reports#export", thread=1))
    assert (peak.name, peak.app_line) == ("Reports#export", "app/export.rb:6")


def test_tracing_corrects_the_line_at_which_a_thread_was_found_waiting():
    waiting = share(
        None, 300, ["app/export.rb:8:in read", "app/export.rb:8:in rows", "app/reports.rb:14:in export"]
    )
    assert not peaks(rise(waiting, waiting_bytes=290 * MB))[0].is_line_exact
    [peak] = peaks(rise(waiting, waiting_bytes=290 * MB, sites=[["app/export.rb", 7, 0.9]]))
    assert peak.is_line_exact
    assert peak.stacks[0].frames == ["app/export.rb:7:in ?", "app/reports.rb:14:in export"]


READING = ["app/upload.rb:9:in IO#read", "app/upload.rb:9:in checksum"]
RECORDS = ["/gems/activerecord-8.0.0/lib/active_record/relation.rb:9:in load", *EXPORT]


@pytest.mark.parametrize(
    ("found", "fields", "frames", "kind", "cause"),
    [
        (heap(live=200, dead=50), {}, EXPORT, "live", "all-at-once"),
        (heap(live=200), {}, RECORDS, "live", "all-records"),
        (heap(live=250, name="String", objects=1), {}, EXPORT, "live", "whole-file-built"),
        (heap(live=250, name="String", objects=1), {}, READING, "live", "whole-file-read"),
        (heap(live=5, dead=250), {"marked_slots": [500_000, 510_000]}, READING, "garbage", "no-buffer"),
        (heap(live=5, dead=250), {"marked_slots": [500_000, 510_000]}, EXPORT, "garbage", "large-garbage"),
        (heap(live=1, dead=2, owners=[PeakClass("Image", 90, 3600)]), {}, EXPORT, "native", "not-closed"),
        (None, {}, EXPORT, "live", "all-at-once"),
        (None, {"marked_slots": [500_000, 501_000], "ruby_bytes": MB}, EXPORT, "native", "not-closed"),
        (None, {"marked_slots": [500_000, 501_000], "megabytes": 100}, READING, "garbage", "no-buffer"),
    ],
)
def test_the_kind_and_its_remedy(found, fields, frames, kind, cause):
    [peak] = peaks(rise(share(None, 300, frames), **fields), heap=found)
    assert (peak.kind, peak.remedy.known, peak.dump is None) == (kind, cause, found is None)


def test_a_dump_that_came_after_the_collection_does_not_make_garbage_native():
    garbage = rise(share(None, 100), megabytes=100, marked_slots=[500_000, 501_000])
    [peak] = peaks(garbage, heap=heap(live=1)._replace(is_collected=True))
    assert (peak.kind, peak.dump) == ("garbage", None)


def test_dead_objects_that_had_survived_collections_were_alive_at_the_top():
    [peak] = peaks(
        rise(share(None, 300), marked_slots=[10_000, 900_000]), heap=heap(dead=250, objects=880_000)
    )
    assert (peak.kind, peak.classes[0].objects, peak.holder) == ("live", 880_000, None)


def test_a_high_water_mark_from_before_the_watch_does_not_count():
    before = reading(1, 200, peak_rss_bytes=900 * MB)
    assert highest_rss(Timeline.of([before, reading(2, 210, peak_rss_bytes=900 * MB)])) == 210 * MB
    assert highest_rss(Timeline.of([before, reading(2, 210, peak_rss_bytes=950 * MB)])) == 950 * MB
