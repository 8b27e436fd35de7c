"""Records what this heapgraph stores, for later ones to open: python record.py NAME.tar.xz

It needs an empty HEAPGRAPH_HOME. Run it once for each release that stores something new. A recording never changes.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import heapgraph
from heapgraph.common import folders
from heapgraph.database.schema import FORMAT_VERSION

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent.parent))
from support.heaps import Heap  # noqa: E402

NODES = "MATCH (n) WHERE NOT n:HeapgraphStore RETURN elementId(n) AS id, labels(n) AS labels, properties(n) AS own"
EDGES = "MATCH (a)-[r]->(b) RETURN elementId(a) AS start, type(r) AS type, elementId(b) AS end, properties(r) AS own"


def without_owner(member):
    return member.replace(uname="", gname="", uid=0, gid=0, deep=False)


with heapgraph.connect() as graph, tempfile.TemporaryDirectory() as scratch:
    for number in (1, 2, 3):
        heap = Heap(0x7A0000000000 + (FORMAT_VERSION << 28))
        site = {"file": "till.rb", "line": 7, "generation": 1}
        receipts = heap.array([])
        heap.module("Till", receipts)
        for count in range(100 * number):
            heap.refer(receipts, heap.instance("Receipt", heap.string(f"no. {count}"), memsize=200, **site))
        heap.records[receipts]["length"] = 100 * number
        file = heap.write(Path(scratch, f"format-{FORMAT_VERSION}-{number}.json"))
        graph.load(file, tags={"host": "web"}, objects=number == 1)
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join([*lines[:50], lines[50][:30] + "\n", *lines[51:]]))
    graph.load(file, name="damaged", objects=False)
    graph.cypher("MATCH (d:Dump) SET d.source = d.name + '.json', d.loaded_by = 'user@host'", write=True)
    Path(scratch, "graph.json").write_text(
        json.dumps([graph.database.read(NODES), graph.database.read(EDGES)])
    )
    with tarfile.open(HERE / sys.argv[1], "w:xz") as archive:
        archive.add(Path(scratch, "graph.json"), "graph.json", filter=without_owner)
        for catalog in folders.home().glob("tables/*/*/catalog.json"):
            archive.add(catalog.parent, f"tables/{catalog.parent.name}", filter=without_owner)
