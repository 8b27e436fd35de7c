"""`export --format heapsnapshot`, as Chrome's own memory panel reads it."""

import gzip
import json

import numpy as np
import pytest

from heapgraph.loader.analysis.structure import Structure
from support.devtools import memory_panel
from support.heaps import Heap, unpacked
from support.pages import HOSTILE
from support.series import new_base

OWN = b"\n" * 11  # makes a dump that no other test loads


@pytest.fixture(scope="module")
def panel():
    with memory_panel() as opened:
        yield opened


@pytest.fixture
def exported(cli, panel, tmp_path):
    def export(file, *flags):
        path = tmp_path / f"{file.name}{len(flags)}.heapsnapshot"
        cli("export", file, "-o", path, *flags)
        return panel.load(path)

    return export


@pytest.mark.parametrize("version", ["3.1", pytest.param("4.0", marks=pytest.mark.extended)])
def test_every_retained_size_is_ours(graph, panel, exported, tmp_path, monkeypatch, version):
    monkeypatch.setattr("heapgraph.loader.exporters.heapsnapshot._CHUNK", 1000)
    (file := tmp_path / f"snapshot-{version}.json").write_bytes(unpacked(version) + OWN)
    snapshot, dump = exported(file), graph.dump(file)
    top, _, *nodes = panel.nodes(snapshot)
    structure = Structure(dump.tables().folder)
    assert [node["retained"] for node in nodes] == structure.retained_bytes[structure.reachable].tolist()
    assert top["retained"] == dump.info.reachable_bytes
    assert len({node["id"] for node in nodes}) == len(nodes) > 5000

    summary = panel.summary(snapshot)
    ours = {
        row["class"]: (row["live_objects"], row["live_bytes"])
        for row in dump.query("live-and-dead", limit=999)
    }
    assert summary["(string)"] == ours["String"]
    assert [summary[name] for name in ("Array", "Hash", "(code)")] == [
        ours[name] for name in ("Array", "Hash", "(code)")
    ]


def test_retainers_have_names_and_redaction_hides_values(panel, exported, tmp_path):
    heap = Heap(new_base())
    session = heap.instance(f"Session{HOSTILE}", heap.string("hunter2-" + "x" * 100))
    heap.module(
        "Store", heap.hash({"hunter2": heap.array([heap.string("first"), session]), "b": heap.array([])})
    )
    heap.roots["machine_context"] = [session]
    heap.instance("Garbage", session)
    file = heap.write(tmp_path / "named.json")

    def path(snapshot):
        (node,) = (each["id"] for each in panel.nodes(snapshot) if each["name"] == f"Session{HOSTILE}")
        steps = []
        for _ in range(3):
            ((edge, name, node),) = panel.retainers(snapshot, node)
            steps.append(f"{edge} in {name}")
        return steps

    plain, redacted = exported(file), exported(file, "--redact")
    assert path(plain) == ["1 in Array", '["hunter2"] in Hash', "(unnamed) in module Store"]
    assert path(redacted) == ["1 in Array", "[…] in Hash", "(unnamed) in module Store"]
    names = [node["name"] for node in panel.nodes(plain)]
    assert "hunter2-" + "x" * 72 + "…" in names and "Garbage" not in names
    assert "hunter2" not in (tmp_path / "named.json1.heapsnapshot").read_text("utf-8")


def test_comparison_shows_what_a_real_series_gained(panel, exported, examples, tmp_path):
    files = [tmp_path / f"snapshot-shop-{number}.json" for number in (1, 2, 3)]
    for file, example in zip(files, examples, strict=True):
        file.write_bytes(gzip.decompress(example.read_bytes()) + OWN)
    first, second, third = map(exported, files)
    assert panel.comparison(first, second)["Cart"] == panel.comparison(second, third)["Cart"] == (500, 0)
    assert "Product" not in panel.comparison(first, third)


def test_an_object_keeps_its_id_and_a_new_one_in_its_slot_gets_another(panel, exported, tmp_path):
    base, snapshots = new_base(), []
    for number, generations in enumerate([[1, 1, 1], [1, 1, 5], [1, 9, 5]], 1):
        heap = Heap(base)
        pages = [heap.instance("Page", file="a.rb", line=1, generation=each) for each in generations]
        heap.module("Cache", heap.array(pages))
        snapshots.append(exported(heap.write(tmp_path / f"slots-{number}.json")))
    ids = np.array([[each["id"] for each in panel.nodes(one) if each["name"] == "Page"] for one in snapshots])
    assert (ids[1:] == ids[:-1]).tolist() == [[True, True, False], [True, False, True]]
    assert panel.comparison(snapshots[0], snapshots[2])["Page"] == (2, 2)


def test_a_dump_of_another_worker_in_between_changes_no_id(panel, exported, tmp_path):
    base, snapshots = new_base(), []
    for number, generations in enumerate([[1, 2], [3, 3], [1, 4]], 1):
        heap = Heap(base)
        heap.module(
            "Cache", *(heap.instance("Page", file="a.rb", line=1, generation=each) for each in generations)
        )
        snapshots.append(exported(heap.write(tmp_path / f"workers-{number}.json")))
    assert panel.comparison(snapshots[0], snapshots[2])["Page"] == (1, 1)


def test_addresses_that_would_share_an_id_do_not(cli, tmp_path):
    heap = Heap(new_base())
    near = heap.instance("Twin")
    far = hex(int(near, 16) + 8 * (2**32 - 1003))
    heap.records[far] = heap.records[near] | {"address": far}
    heap.module("Twins", near, far)
    snapshot = json.loads(cli("export", heap.write(tmp_path / "twins.json"), "-f", "heapsnapshot").stdout)
    ids = snapshot["nodes"][2::6]
    assert len(set(ids)) == len(ids) == snapshot["snapshot"]["node_count"] and max(ids) < 2**32


def test_a_dump_without_roots_is_refused_and_leaves_no_file(cli, tmp_path):
    heap = Heap(new_base())
    heap.roots = {}
    refused = cli("export", heap.write(tmp_path / "since.json"), "-o", tmp_path / "x.heapsnapshot", status=1)
    assert "no GC roots" in refused.stderr and not (tmp_path / "x.heapsnapshot").exists()
