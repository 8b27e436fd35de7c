"""How series of counts become verdicts, on heaps built for the purpose."""

import itertools

import pytest

import heapgraph
from support.heaps import Heap
from support.series import new_base, series


@pytest.mark.parametrize(
    ("counts", "verdict", "trend"),
    [
        ([100, 200, 300], "leak", "steady"),
        ([0, 100, 200], "leak", "steady"),
        ([100, 100, 200, 300], "leak", "steady"),
        ([100, 200, 190, 300, 400, 500], "leak", "steady"),
        ([100, 103, 106, 109, 112, 115, 118], "leak", "steady"),
        ([0, 2000, 2100, 2200], "leak", "steady"),
        ([100, 2000, 2075], "unknown", "slowing"),
        ([100, 500, 600], "unknown", "slowing"),
        ([100, 2000, 2150], "unknown", "slowing"),
        ([100, 1100, 1700, 2060, 2276], "unknown", "slowing"),
        ([100, 100, 600], "unknown", "started"),
        ([100, 200], "unknown", "grew"),
        ([100, 100], "none", None),
        ([100, 500, 500], "none", None),
        ([100, 200, 300, 400, 400], "none", None),
        ([300, 100, 200, 250], "unknown", "slowing"),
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
    assert [(each.path, each.cause) for each in report.set_aside] == [("Log → Array → Entry", "stopped")]


def test_one_dump_gives_what_is_large(graph, examples):
    report = graph.leaks(examples[2])
    assert report.verdict == "unknown"
    assert {(each.class_name, each.counts[0]) for each in report.suspects[:2]} == {
        ("Cart", 1500),
        ("Product", 2000),
    }


def test_traced_dumps_are_put_in_order_by_their_generations(graph, examples):
    report = graph.leaks(*reversed(examples))
    assert (report.verdict, report.suspects[0].counts) == ("leak", [500, 1000, 1500])
    assert "GC generations" in report.warnings[0]


def test_the_same_dump_twice_is_refused(graph, examples):
    with pytest.raises(heapgraph.UsageError, match="same content"):
        graph.leaks(examples[0], examples[1], examples[1])


def test_two_leaks_in_one_module_are_two_suspects(graph, tmp_path):
    base = new_base()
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


def test_a_dump_that_was_dropped_meanwhile_gives_no_verdict(graph, tmp_path):
    dumps = [graph.dump(file) for file in series(tmp_path, [100, 200, 300])]
    graph.drop(dumps[-1].name)
    with pytest.raises(heapgraph.NotFoundError):
        graph.leaks(*dumps)


def test_growth_with_no_single_holder_does_not_clear_the_process(graph, tmp_path):
    base = new_base()
    files = []
    for size in (2100, 2450, 2800):
        heap = Heap(base)
        heap.module("Table", heap.instance("Table", type="DATA", memsize=4_000_000))
        for first, second in itertools.product("ABCDEFGHIJKLMNOPQRST", repeat=2):
            heap.module(first + second, heap.instance("Buffer", type="DATA", memsize=size))
        files.append(heap.write(tmp_path / f"{size}.json"))
    report = graph.leaks(*files)
    assert (report.verdict, report.suspects) == ("unknown", [])


def test_growth_that_only_changed_owner_is_called_an_upper_bound(graph, tmp_path):
    base = new_base()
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
