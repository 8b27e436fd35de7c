"""Seeded random heaps, against igraph and against themselves."""

import random
from collections import Counter

import igraph
import pytest

from heapgraph.loader.analysis.stages import analyse
from heapgraph.loader.outline.building import build_outline
from support.heaps import Heap, read_tables


def random_heap(seed):
    """Trees, chains, cycles, shared objects, garbage, storage, caches and several roots."""
    rng = random.Random(seed)
    heap = Heap(0x720000000000 + (seed << 28))
    objects = []
    for _ in range(rng.choice([5, 60, 900])):
        traced = {
            "file": f"f{rng.randrange(4)}.rb",
            "line": rng.randrange(1, 9),
            "generation": rng.randrange(5),
        }
        fields = {"memsize": rng.randrange(40, 900), **(traced if rng.random() < 0.7 else {})}
        kind = rng.random()
        if kind < 0.1:
            objects.append(heap.add("ARRAY", length=0, **fields))
        elif kind < 0.15:
            objects.append(heap.add("IMEMO", imemo_type="callcache", **fields))
        else:
            name, type = rng.choice([("Array", "ARRAY"), ("A", "OBJECT"), ("B", "OBJECT"), ("C", "STRUCT")])
            objects.append(heap.instance(name, type=type, **fields))
    reach = rng.choice([1, 3, len(objects)])
    for index in range(1, len(objects)):
        if rng.random() < 0.995:
            heap.refer(objects[max(0, index - rng.randint(1, reach))], objects[index])
    for _ in range(int(len(objects) * rng.choice([0, 0.1, 1.5]))):
        heap.refer(rng.choice(objects), rng.choice(objects))
    heap.module("Holder", objects[0])
    heap.roots |= {
        name: [rng.choice(objects)] for name in ("global_tbl", "machine_context") if rng.random() < 0.5
    }
    return heap


def igraph_dominators(heap):
    """Each reachable address's dominator. Fallback edges count only on the paths that need the fewest."""
    edges = [("all", name, 0) for name in heap.roots]
    edges += [
        (name, held, name == "machine_context") for name, all_held in heap.roots.items() for held in all_held
    ]
    for address, record in heap.records.items():
        held = record["references"] + ([record["class"]] if "class" in record else [])
        edges += [(address, target, record["type"] == "IMEMO") for target in held]
    whole = igraph.Graph.TupleList([(a, b, int(cost)) for a, b, cost in edges], directed=True, weights=True)
    level = dict(zip(whole.vs["name"], whole.distances("all", weights="weight")[0], strict=True))
    kept = [(a, b) for a, b, cost in edges if level[a] + cost == level[b] != float("inf")]
    graph = igraph.Graph.TupleList(kept, directed=True)
    names = graph.vs["name"]
    return {
        name: names[int(at)]
        for name, at in zip(names, graph.dominator(names.index("all")), strict=True)
        if name != "all"
    }


@pytest.mark.parametrize("seed", range(80))
def test_dominators_and_retained_sizes_equal_igraphs(tmp_path, seed):
    heap = random_heap(seed)
    expected = igraph_dominators(heap)
    retained, by_class = Counter(), Counter()
    class_of = {a: heap.records[r["class"]]["name"] for a, r in heap.records.items() if "class" in r}
    for address in expected.keys() & heap.records.keys():
        size, classes = heap.records[address]["memsize"], set()
        while address != "all":
            retained[address] += size
            classes.add(class_of.get(address))
            address = expected[address]
        by_class.update(dict.fromkeys(classes & {"A", "B", "C"}, size))

    tables = read_tables(heap.write(tmp_path / "random.json"), tmp_path)
    structure, paths = analyse(tables)
    names = [*map(hex, tables.address.tolist()), *(root.name for root in tables.catalog.roots), "all"]
    rows = [
        row
        for row, reachable in enumerate(structure.reachable)
        if reachable and names[row] != "finalizers (probable)"
    ]
    dominator, retained_bytes = structure.dominator, structure.retained_bytes
    assert {names[row]: names[dominator[row]] for row in rows} == expected
    assert {names[row]: retained_bytes[row] for row in rows} == {name: retained[name] for name in expected}

    classes = next(
        nodes.columns for nodes in build_outline(tables, structure, paths)[0].nodes if nodes.label == "Class"
    )
    found = dict(zip(classes["name"], classes["retained_bytes"], strict=True))
    assert {name: found.get(name, 0) for name in "ABC"} == {name: by_class[name] for name in "ABC"}


@pytest.mark.parametrize("seed", range(100, 112))
def test_outline_totals_equal_object_totals(graph, tmp_path, seed):
    heap = random_heap(seed)
    dump = graph.load(heap.write(tmp_path / f"random-{seed}.json"))

    def totals(label, where="true", objects="n.objects", size="n.bytes"):
        cypher = f"MATCH (n:{label} {{dump: $dump}}) WHERE {where} RETURN sum({objects}), sum({size})"
        return tuple(graph.cypher(cypher, {"dump": dump.name})[0].values())

    everything = len(heap.records), sum(record["memsize"] for record in heap.records.values())
    assert totals("Object", objects="1") == totals("Class") == totals("OwnerPath") == everything
    assert totals("OwnerPath", "n.depth = 0", "n.total_objects", "n.total_bytes") == everything
    assert totals("Site") == totals("Generation") == totals("Object", "n.location IS NOT NULL", "1")
    reachable = totals("Object", "n.reachable", "1")
    assert totals("DominatorGroup") == reachable
    assert totals("DominatorGroup", "n.depth = 0", "n.retained_objects", "n.retained_bytes") == reachable
    assert (dump.summary().reachable_objects, dump.summary().reachable_bytes) == reachable
