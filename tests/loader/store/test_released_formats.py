"""What a released heapgraph stored still opens. tests/data/stores/record.py made the recordings."""

import json
import shutil
import tarfile

import pytest

import heapgraph
from heapgraph.database.schema import FORMAT_VERSION
from heapgraph.database.store import prepare_store
from support.heaps import DATA


def restore(graph, home, recording, scratch):
    with tarfile.open(recording) as archive:
        archive.extractall(scratch)
    nodes, edges = json.loads((scratch / "graph.json").read_text())
    store = prepare_store(graph.database)
    made = graph.database.write(
        "UNWIND $nodes AS node CREATE (n:$(node.labels)) SET n = node.own RETURN node.id AS old, elementId(n) AS new",
        {"nodes": nodes},
    )
    graph.database.write(
        "UNWIND $edges AS edge MATCH (a) WHERE elementId(a) = $ids[edge.start] "
        "MATCH (b) WHERE elementId(b) = $ids[edge.end] CREATE (a)-[r:$(edge.type)]->(b) SET r = edge.own",
        {"edges": edges, "ids": {row["old"]: row["new"] for row in made}},
    )
    shutil.copytree(scratch / "tables", home / "tables" / store, dirs_exist_ok=True)


def test_every_format_has_a_recording():
    assert all((DATA / "stores" / f"format-{each}.tar.xz").exists() for each in range(1, FORMAT_VERSION + 1))


@pytest.mark.parametrize("recording", ["format-1", "format-1-second-release"])
def test_its_graph_and_tables_answer(graph, cli, home, tmp_path, recording):
    before = {dump.name for dump in graph.dumps()}
    restore(graph, home, DATA / "stores" / f"{recording}.tar.xz", tmp_path)
    restored = {dump.name: dump for dump in graph.dumps() if dump.name not in before}
    dumps = [restored[f"format-1-{number}"] for number in (1, 2, 3)]
    try:
        (suspect,) = graph.leaks(*dumps).suspects
        assert (suspect.class_name, suspect.counts) == ("Receipt", [100, 200, 300])
        assert (suspect.sites[0].site, dumps[0].tags) == ("till.rb:7", {"host": "web"})
        assert [dump.why("Receipt").objects for dump in dumps] == [100, 200, 300]
        assert dumps[0].top(limit=500) == dumps[0].query("top-retainers", limit=500)
        # The first was stored with its objects; the last gets them from its tables.
        assert [len(dumps[at].query("instances", limit=500, **{"class": "Receipt"})) for at in (0, 2)] == [
            100,
            300,
        ]
        assert dumps[1].whatif(suspect.holders[0].address).freed_objects == 400
        assert "Receipt" in cli("report", *(dump.name for dump in dumps), "--format", "markdown").stdout
        for name, values in ("live-descendants", {"class": "Object"}), ("entry-keys", {"address": 8}):
            with pytest.raises(heapgraph.DumpError, match="does not"):
                dumps[0].query(name, **values)
        by_gem = cli("top", dumps[0].name, "--by", "gem")
        assert "(application)" in by_gem.stdout and "by the file that allocated" in " ".join(
            by_gem.stderr.split()
        )
        with pytest.raises(heapgraph.DumpError, match="earlier heapgraph"):
            graph.diff(*dumps, by="gem")
        assert graph.report(*dumps).heaps[0].objects[0].retained_bytes == dumps[-1].info.reachable_bytes
        assert '"Receipt"' in cli("export", dumps[-1].name, "--format", "heapsnapshot").stdout
        # Neither release stored `has_lost_records`.
        lost = [name for name, dump in restored.items() if dump.info.has_lost_records]
        assert lost == ([] if recording == "format-1" else ["damaged"])
    finally:
        for name in restored:
            graph.drop(name)
