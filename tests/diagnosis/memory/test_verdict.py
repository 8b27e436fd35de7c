"""The rules of the memory verdict, on made-up figures."""

import random
from dataclasses import fields, replace

import pytest

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory.causes import ProcessMemory, assess
from heapgraph.diagnosis.verdict import judge
from support.evidence import MB, array_evidence
from support.evidence import memory_figures as figures


def verdict(native, ruby=None, work=None, threads=(), **changes):
    series = [
        replace(figures(*each), **changes) for each in zip(native, ruby or [5] * len(native), strict=True)
    ]
    memory = ProcessMemory(series, work, threads=threads)
    return judge(replace(array_evidence([9] * len(native)), memory=memory)).outcome[:2]


@pytest.mark.parametrize(
    ("native", "expected"),
    [
        ([10, 12, 14], ("leak", "medium")),
        ([10, 60, 62, 64], ("leak", "medium")),  # after a warm-up
        ([10, 20, 27], ("leak", "medium")),
        ([10, 20, 25], ("unknown", "low")),
        ([10, 40, 40.5], ("none", "high")),
        ([10, 10.8, 11.6], ("none", "high")),
        ([10, 10, 12], ("none", "high")),
        ([10, 10, 15], ("unknown", "low")),
        ([10, 25], ("unknown", "low")),
    ],
)
def test_native_growth(native, expected):
    assert verdict(native) == expected


def test_falling_traffic_is_not_levelling_off():
    assert verdict([10, 30, 35], work=[0, 4000, 5000])[0] == "leak"
    assert verdict([10, 30, 35], work=[0, 4000, 8000])[0] == "unknown"


def test_growing_ruby_objects_bring_some_native_memory_with_them():
    assert verdict([10, 14, 18], ruby=[10, 15, 20])[0] == "none"
    assert verdict([10, 20, 30], ruby=[10, 15, 20])[0] == "leak"


def test_steady_growth_of_a_merged_line_is_neither_cleared_nor_blamed():
    assert verdict([10, 20, 30], malloc_used_bytes=None, malloc_free_bytes=None)[0] == "unknown"


def test_the_lines_add_up_whatever_the_figures():
    chance = random.Random(1)
    names = [each.name for each in fields(MemoryFigures) if each.name != "allocator"]
    for _ in range(2000):
        given = {
            name: chance.randrange(100 * MB)
            for name in names
            if name == "rss_bytes" or chance.random() < 0.85
        }
        lines = ledger.split(MemoryFigures(**given, allocator=chance.choice([None, "glibc", "jemalloc"])))
        assert (sum(lines.values()), min(lines.values()) >= 0) == (given["rss_bytes"], True)


def test_what_the_collector_keeps_after_a_burst_raises_no_doubt():
    before = figures(10, 5)
    after = figures(22, 5)
    grown = {
        name: getattr(after, name) + 60 * MB for name in ("rss_bytes", "anonymous_bytes", "heap_page_bytes")
    }
    assessment = assess(ProcessMemory([before, before, replace(after, **grown)]))
    assert (assessment.report.cause, assessment.hidden) == ("empty slots", [])


def test_the_stacks_of_new_threads_are_no_native_leak():
    assert verdict([10, 70, 130], threads=[60, 120, 180])[0] == "none"
    assert verdict([10, 70, 130], threads=[5, 6, 7])[0] == "leak"
    series = [figures(native) for native in (10, 70, 130)]
    assert assess(ProcessMemory(series, threads=[60, 120, 180])).report.cause == "stacks"


@pytest.mark.parametrize(("flushes", "cause"), [([0, 0, 0], "jit"), ([0, 2, 2], "none")])
def test_code_that_probes_made_the_jit_compile_anew_is_not_the_applications(flushes, cause):
    base = figures(10)
    series = [
        replace(
            base,
            rss_bytes=base.rss_bytes + code,
            anonymous_bytes=base.anonymous_bytes + code,
            jit_code_bytes=code,
            jit_flushes=count,
        )
        for code, count in zip((2 * MB, 8 * MB, 12 * MB), flushes, strict=True)
    ]
    report = assess(ProcessMemory(series)).report
    assert report.cause == cause
    assert [
        sum(each) for each in zip(*(line.bytes for line in report.ledger), strict=True)
    ] == report.rss_bytes
