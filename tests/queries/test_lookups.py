"""`why`, `show` and `walk` give the same answers from the tables as from Cypher."""

import random

import pytest

import heapgraph
from heapgraph.loader import lookups
from support.heaps import Heap, unpacked


def awkward(path):
    """A long chain, an object under several names and roots, garbage, and addresses of unequal length."""
    heap = Heap(0xFFFF00)
    shared, link = heap.instance("Shared"), heap.instance("Link")
    for _ in range(150):
        link = heap.instance("Link", link, shared)
    crowd = [heap.instance("Fan", shared) for _ in range(300)]
    heap.module("Chain", link, heap.hash({"a": shared, "b": shared}), heap.array([shared, shared, *crowd]))
    heap.roots |= {"global_tbl": [shared], "machine_context": [shared, heap.instance("Stale", shared)]}
    heap.instance("Garbage", shared, heap.string("lost"))
    return heap.write(path)


def answers(dump, addresses, classes):
    found = {name: dump.why(name) for name in classes}
    found["top"] = dump.top(limit=500), dump.top("class", 500), dump.top(limit=2)
    found["gems"] = dump.info.has_gems and dump.top("gem", 500)
    found["classes"] = [dump.look_up("find-class", **{"class": part}) for part in ("a", "LINK", "Hash", "?!")]
    for address in addresses:
        found[address] = dump.why(address), dump.show(address), dump.show(address, limit=3)
    for address in addresses[::4]:
        found["walk", address] = dump.walk(address=address)
    return heapgraph.to_data(found)


@pytest.mark.parametrize("source", ["awkward", "3.1", pytest.param("4.0", marks=pytest.mark.extended)])
def test_the_tables_give_the_answers_of_the_graph(graph, tmp_path, monkeypatch, source):
    file = tmp_path / "lookups.json"
    # The blank line makes it a dump that no other test has loaded with its objects.
    awkward(file) if source == "awkward" else file.write_bytes(unpacked(source) + b"\n" * 7)
    dump = graph.dump(file)
    tables = dump.tables()
    named = [row["class"] for row in dump.top("class", 8)] + [
        "Chain" if source == "awkward" else "Comparable"
    ]
    rows = random.Random(1).sample(range(len(tables.address)), 16)
    most_referred = max(set(tables.edge_target[::7].tolist()), key=tables.edge_target[::7].tolist().count)
    addresses = [hex(tables.address[row]) for row in (most_referred, *rows)]
    addresses += [
        dump.why(name).paths[0].steps[-1].address for name in ("Shared", "Garbage") if source == "awkward"
    ]

    asked, answer = set(), lookups.answer
    monkeypatch.setattr(lookups, "answer", lambda name, *rest: asked.add(name) or answer(name, *rest))
    early = answers(dump, addresses, named)
    assert graph.dump(dump.name).info.levels == ["outline"]
    # test_survivors.py compares those that follow objects from dump to dump.
    unasked = {"object-turnover", "new-objects", "kept-objects"}
    assert lookups.QUERIES - asked == (unasked | {"gem-costs"} if source == "awkward" else unasked)

    whole = graph.load(file)
    monkeypatch.setattr(lookups, "QUERIES", frozenset())
    late = answers(whole, addresses, named)

    assert [key for key in early if early[key] != late[key]] == []


def test_an_unknown_address_is_refused_without_writing_the_objects(graph, tmp_path):
    heap = Heap(0x5100000)
    dump = graph.dump(heap.write(tmp_path / "bare.json"))
    with pytest.raises(heapgraph.NotFoundError, match="no object at 0x10"):
        dump.show("0x10")
    assert graph.dump(dump.name).info.levels == ["outline"]
