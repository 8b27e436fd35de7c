"""The queries that compare dumps, on heaps that were built by hand."""

import pytest

from heapgraph import DumpError, NotFoundError, UsageError
from support.heaps import Heap


def figures(rows, name):
    return {row[name]: (row["counts"], row["bytes"], row["growth_bytes"], row["estimate"]) for row in rows}


def exact_addresses(rows):
    assert not any(row["estimate"] for row in rows)
    return {row["address"] for row in rows}


def test_class_growth(server, series):
    assert figures(server.query("class-growth", *series.dumps), "class") == {
        "Job": ([2, 102, 202], [200, 10_200, 20_200], 20_000, False),
        "String": ([1, 1, 1], [45, 540, 540], 495, False),
        "Upload": ([1, 1, 0], [9000, 8000, 0], -9000, False),
    }


def test_site_growth(server, series):
    rows = server.query("site-growth", *series.dumps)
    assert [(row["site"], row["growth_objects"], row["growth_bytes"], row["estimate"]) for row in rows] == [
        ("jobs.rb:4", 200, 20_000, False),
        ("chat.rb:1", 0, 495, False),
        ("web.rb:8", -1, -9000, False),
    ]


def test_path_growth(server, series):
    assert figures(server.query("path-growth", *series.dumps[1:]), "path") == {
        "Jobs → Array → Job": ([102, 202], [10_200, 20_200], 10_000, False),
        "Temporary → Upload": ([1, 0], [8000, 0], -8000, False),
        "Temporary": ([1, 1], [40, None], -40, True),
    }


def test_a_folded_path_is_under_the_threshold_and_not_zero(server, series):
    rows = figures(server.query("path-growth", *series.dumps), "path")
    assert rows["Jobs → Array → Job"] == ([2, 102, 202], [None, 10_200, 20_200], 20_200, True)


def test_a_folded_site_is_under_the_threshold_and_not_zero(server, tmp_path):
    heap, dumps = Heap(base=0x7A3000000000), []
    held = [
        heap.instance("Row", memsize=100 + n, file="rows.rb", line=n + 1, generation=1) for n in range(2600)
    ]
    heap.module("Rows", *held)
    for number, size in enumerate((100, 50_000), 1):
        heap.records[held[0]]["memsize"] = size
        dumps.append(server.load(heap.write(tmp_path / f"library-sites-{number}.json"), objects=False))
    rows = figures(server.query("site-growth", *dumps, limit=1), "site")
    assert rows == {"rows.rb:1": ([None, 1], [None, 50_000], 50_000, True)}


def test_compare_tagged(server, series):
    row = server.query("compare-tagged", tag="library-release")[0]
    assert (row["path"], row["largest_in"], row["groups"]) == ("Jobs → Array → Job", "v2", ["v1", "v2"])
    assert (row["mean_objects"], row["mean_bytes"], row["estimate"]) == ([None, 152], [None, 15_200], True)

    row = server.query("compare-tagged", tag="library-worker", only="library-release=v2")[0]
    assert (row["largest_in"], row["spread_bytes"], row["groups"]) == ("3", 10_000, ["2", "3"])
    assert (row["mean_bytes"], row["estimate"]) == ([10_200, 20_200], False)
    with pytest.raises(NotFoundError, match="No dump has the tag library-rel"):
        server.query("compare-tagged", tag="library-rel")
    with pytest.raises(NotFoundError, match="No dump has all of the tags"):
        server.query("compare-tagged", tag="library-worker", only="library-release=v22")


def test_new_objects(server, series):
    rows = server.query("new-objects", *series.dumps[:2], limit=1000)
    assert exact_addresses(rows) == {*series.jobs[1], series.reused, series.passing}
    assert (rows[0]["class"], rows[0]["type"], rows[0]["site"]) == ("Upload", "OBJECT", "web.rb:8")


def test_surviving_objects(server, series):
    rows = server.query("surviving-objects", *series.dumps[:2], limit=1000)
    assert (rows[0]["address"], rows[0]["growth_bytes"]) == (series.transcript, 495)
    assert exact_addresses([row for row in rows if row["type"] == "OBJECT"]) == set(series.jobs[0])


def test_freed_objects(server, series):
    assert exact_addresses(server.query("freed-objects", *series.dumps[:2])) == {series.early, series.reused}


def test_kept_objects(server, series):
    rows = server.query("kept-objects", *series.dumps, limit=1000)
    assert exact_addresses(rows) == {*series.jobs[1], series.reused}


def test_object_turnover(server, series):
    surviving = series.dumps[0].info.objects - 2
    assert server.query("object-turnover", *series.dumps[:2]) == [
        {
            "new": 102,
            "surviving": surviving,
            "freed": 2,
            "traced": True,
            "compacted": False,
            "estimate": False,
        }
    ]


def test_objects_are_not_followed_backwards_or_into_another_process(server, series, planted):
    with pytest.raises(UsageError, match="wrong order"):
        server.query("new-objects", series.dumps[1], series.dumps[0])
    with pytest.raises(DumpError, match="different processes"):
        server.query("new-objects", planted.dump, series.dumps[1])
