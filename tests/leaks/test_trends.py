"""How series of counts become verdicts, on heaps built for the purpose."""

import itertools
import os

import pytest

import heapgraph
from support.heaps import Heap

_bases = itertools.count(0x710000000000, 1 << 32)


def series(folder, counts, names=None, turnover=None, base=None):
    """One dump for each count of `Entry` objects in `Log`. With `turnover`, they are traced."""
    base = base or next(_bases)
    files = []
    for number, count in enumerate(counts):
        heap = Heap(base)
        log, cache = heap.array([]), heap.array([])
        heap.module("Log", log)
        heap.module("Cache", cache)

        def made(generation):
            return {"file": "app.rb", "line": 3, "generation": generation} if turnover else {}

        born = [next(at for at, total in enumerate(counts) if total > index) for index in range(count)]
        heap.refer(log, *(heap.instance("Entry", memsize=400, **made(2 * at + 1)) for at in born))
        heap.records[log]["length"] = count
        for index in range(1000 * bool(turnover)):
            heap.refer(cache, heap.string("page", **made(2 * number + 1 if index < turnover[number] else 0)))
        heap.roots["vm"].append(heap.string(f"dump {number}", **made(2 * number + 2)))
        files.append(heap.write(folder / f"{names[number] if names else number}.json"))
    return files


@pytest.mark.parametrize(
    ("counts", "verdict", "trend"),
    [
        ([100, 200, 300], "leak", "steady"),
        ([0, 100, 200], "leak", "steady"),
        ([100, 100, 200, 300], "leak", "steady"),
        ([100, 200, 190, 300, 400, 500], "leak", "steady"),
        ([100, 103, 106, 109, 112, 115, 118], "leak", "steady"),
        ([100, 500, 600], "unknown", "slowing"),
        ([100, 2000, 2150], "unknown", "slowing"),
        ([100, 1100, 1700, 2060, 2276], "unknown", "slowing"),
        ([100, 100, 600], "unknown", "started"),
        ([100, 200], "unknown", "grew"),
        ([100, 100], "none", None),
        ([100, 500, 500], "none", None),
        ([100, 200, 300, 400, 400], "none", None),
        ([300, 100, 200, 250], "none", None),
        ([300, 200, 100], "none", None),
    ],
)
def test_verdict(graph, tmp_path, counts, verdict, trend):
    report = graph.leaks(*series(tmp_path, counts))
    assert report.verdict == verdict
    assert [(each.class_name, each.trend, each.counts) for each in report.suspects] == [
        ("Entry", trend, counts)
    ] * bool(trend)


def test_a_path_under_the_threshold_keeps_its_exact_count(graph, tmp_path):
    (suspect,) = graph.leaks(*series(tmp_path, [2, 100, 200])).suspects
    assert (suspect.counts, suspect.bytes) == ([2, 100, 200], [800, 40_000, 80_000])


def test_growth_that_stops_is_reported_as_such(graph, tmp_path):
    report = graph.leaks(*series(tmp_path, [100, 500, 500]))
    assert [(each.path, each.objects) for each in report.stopped_growing] == [("Log → Array → Entry", 500)]


@pytest.mark.parametrize(("turnover", "verdict"), [([800, 800, 200], "leak"), ([800, 800, 800], "unknown")])
def test_growth_that_falls_only_with_the_traffic_is_a_leak(graph, tmp_path, turnover, verdict):
    assert graph.leaks(*series(tmp_path, [100, 500, 600], turnover=turnover)).verdict == verdict


def test_one_dump_gives_what_is_large(graph, examples):
    report = graph.leaks(examples[2])
    assert report.verdict == "unknown"
    assert {(each.class_name, each.counts[0]) for each in report.suspects[:2]} == {
        ("Cart", 1500),
        ("Product", 2000),
    }


def test_a_glob_that_puts_ten_before_two_is_put_in_order(graph, tmp_path):
    files = series(tmp_path, [100, 200, 300], names=["heap-8", "heap-9", "heap-10"])
    report = graph.leaks(*sorted(map(str, files)))
    assert (report.verdict, report.dumps) == ("leak", ["heap-8", "heap-9", "heap-10"])
    assert "out of order" in report.warnings[0]


def test_traced_dumps_are_put_in_order_by_their_generations(graph, examples):
    report = graph.leaks(*reversed(examples))
    assert (report.verdict, report.suspects[0].counts) == ("leak", [500, 1000, 1500])
    assert "GC generations" in report.warnings[0]


def test_untraced_dumps_in_a_doubtful_order_do_not_clear_the_process(graph, tmp_path):
    files = series(tmp_path, [100, 200, 300], names=["morning", "noon", "night"])
    for second, file in enumerate(files):
        os.utime(file, (1e9 + second, 1e9 + second))
    report = graph.leaks(files[2], files[1], files[0])
    assert report.verdict == "unknown"
    assert "morning, noon, night" in report.warnings[0]


def test_dumps_of_different_processes_give_no_verdict(graph, tmp_path):
    files = [series(tmp_path, [count], names=[f"worker-{count}"])[0] for count in (100, 200, 300)]
    report = graph.leaks(*files)
    assert report.verdict == "unknown"
    assert "different processes" in report.warnings[0]


def test_the_same_dump_twice_is_refused(graph, examples):
    with pytest.raises(heapgraph.UsageError, match="same content"):
        graph.leaks(examples[0], examples[1], examples[1])


def test_two_leaks_in_one_module_are_two_suspects(graph, tmp_path):
    base = next(_bases)
    files = []
    for count in (100, 200, 300):
        heap = Heap(base)
        large, small = heap.array([], length=count), heap.array([], length=count)
        heap.module("Twins", large, small)
        heap.refer(large, *(heap.instance("Large", memsize=900) for _ in range(count)))
        heap.refer(small, *(heap.instance("Small", memsize=90) for _ in range(count)))
        files.append(heap.write(tmp_path / f"{count}.json"))
    found = [
        (each.class_name, [holder.address for holder in each.holders])
        for each in graph.leaks(*files).suspects
    ]
    assert found == [("Large", [large]), ("Small", [small])]


def test_a_fingerprint_holds_across_runs(graph, tmp_path):
    first = graph.leaks(*series(tmp_path, [100, 200, 300])).suspects[0]
    second = graph.leaks(*series(tmp_path, [50, 400, 750])).suspects[0]
    assert first.holders[0].address != second.holders[0].address
    assert first.fingerprint == second.fingerprint


def test_an_alphabetical_glob_does_not_clear_the_process(graph, tmp_path):
    files = series(tmp_path, [100, 200, 300], names=["start", "middle", "end"])
    for second, file in enumerate(files):
        os.utime(file, (1e9 + second, 1e9 + second))
    assert graph.leaks(*sorted(files)).verdict == "unknown"


def test_a_dump_that_was_dropped_meanwhile_gives_no_verdict(graph, tmp_path):
    dumps = [graph.dump(file) for file in series(tmp_path, [100, 200, 300])]
    graph.drop(dumps[-1].name)
    with pytest.raises(heapgraph.NotFoundError):
        graph.leaks(*dumps)


def test_growth_with_no_single_holder_does_not_clear_the_process(graph, tmp_path):
    base = next(_bases)
    files = []
    for size in (1000, 2000, 3000):
        heap = Heap(base)
        for first, second in itertools.product("ABCDEFGHIJKLMNOPQRST", repeat=2):
            heap.module(first + second, heap.instance("Buffer", type="DATA", memsize=size))
        files.append(heap.write(tmp_path / f"{size}.json"))
    report = graph.leaks(*files)
    assert (report.verdict, report.suspects) == ("unknown", [])


def test_growth_that_only_changed_owner_is_called_an_upper_bound(graph, tmp_path):
    base = next(_bases)
    for number in (1, 2, 3):
        heap = Heap(base)
        log, payload = heap.array([]), heap.instance("Payload", memsize=2_000_000)
        heap.module("Log", log)
        heap.module("Spare", *[payload] * (number < 3))
        heap.refer(log, *(heap.instance("Entry", payload, memsize=400) for _ in range(100 * number)))
        heap.records[log]["length"] = 100 * number
        heap.write(tmp_path / f"{number}.json")
    report = graph.leaks(*sorted(tmp_path.iterdir()))
    assert (report.verdict, report.suspects[0].counts) == ("leak", [100, 200, 300])
    (warning,) = report.warnings
    assert "Entry grew more than the whole heap" in warning
