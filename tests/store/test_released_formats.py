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


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_its_graph_and_tables_answer(graph, home, tmp_path, version):
    restore(graph, home, DATA / "stores" / f"format-{version}.tar.xz", tmp_path)
    dumps = [graph.dump(f"format-{version}-{number}") for number in (1, 2, 3)]
    try:
        (suspect,) = graph.leaks(*dumps).suspects
        assert (suspect.class_name, suspect.counts) == ("Receipt", [100, 200, 300])
        assert (suspect.sites[0].site, dumps[0].tags) == ("till.rb:7", {"host": "web"})
        # The first was stored with its objects; the last is read from its tables, and then gets them.
        assert [dumps[at].why("Receipt").objects for at in (0, 2)] == [100, 300]
        assert len(dumps[2].query("instances", limit=500, **{"class": "Receipt"})) == 300
        assert dumps[1].whatif(suspect.holders[0].address).freed_objects == 400
        for name, values in ("live-descendants", {"class": "Object"}), ("entry-keys", {"address": 8}):
            with pytest.raises(heapgraph.DumpError, match="does not"):
                dumps[0].query(name, **values)
    finally:
        for dump in dumps:
            graph.drop(dump.name)
