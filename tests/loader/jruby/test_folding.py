"""Folding must leave every Ruby object's retained size as it is in the Java heap."""

import random

import pytest

from heapgraph.loader.readers.jruby import folding
from support.hprof import JRubyDump
from support.jruby import retained_by_igraph

LINK_BYTES, RUBY_BYTES = 24, 32


def tangle(seed):
    """Ruby objects and Java links that refer to each other at random."""
    chance, dump = random.Random(seed), JRubyDump()
    dump.ruby_class("Thing", "@held")
    dump.define("Link", fields="a b c")
    dump.define("Weak", "java.lang.ref.Reference", "a")
    classes = chance.choices(["Thing", "Link", "Weak"], [2, 6, 1], k=80)
    ids = [dump.ruby("RubyObject", name) if name == "Thing" else dump.new(name) for name in classes]
    edges = []
    for node, name in enumerate(classes):
        for field in {"Thing": ["var0"], "Link": ["a", "b", "c"], "Weak": ["a", "referent"]}[name]:
            if field == "var0" or chance.random() < 0.7:
                target = (node + chance.randint(-3, 9)) % len(ids)
                dump.set(ids[node], **{field: ids[target]})
                edges += [(node, target)] * (field != "referent")
    for root in (roots := chance.sample(range(len(ids)), 2)):
        dump.root(ids[root])
    sizes = [RUBY_BYTES if name == "Thing" else LINK_BYTES for name in classes]
    retained = retained_by_igraph(sizes, edges, roots)
    return dump, {ids[node]: retained[node] for node, name in enumerate(classes) if name == "Thing"}


@pytest.mark.parametrize("rounds", [100, 0], ids=["settled", "given up"])
def test_retained_sizes_survive_folding(read, monkeypatch, rounds):
    monkeypatch.setattr(folding, "_MAX_ROUNDS", rounds)
    totals = set()
    for seed in range(40):
        dump, expected = tangle(seed)
        heap = read(dump.bytes())
        rows = {address: heap.at(address) for address in expected}
        reachable, retained = heap.structure.reachable, heap.structure.retained_bytes
        assert {address: retained[row] * reachable[row] for address, row in rows.items()} == expected
        totals.add(heap.tables.bytes.sum() - len(expected) * (RUBY_BYTES - LINK_BYTES))
    assert len(totals) == 1


def test_a_string_is_one_object_unless_it_shares_its_bytes(read):
    dump = JRubyDump()
    dump.constants["ALONE"] = dump.ruby_string(bytes(1000), size=600)
    first = dump.ruby_string(bytes(1000))
    second = dump.ruby("RubyString", "String", value=dump.objects[first][1]["value"])
    dump.constants["PAIR"] = dump.ruby_array(first, second)
    heap = read(dump.bytes())
    size, alone = heap.tables.bytes, heap.follow("::ALONE")
    assert (size[alone], heap.tables.used_bytes[alone]) == (32 + 24 + 1016, 32 + 24 + 616)
    assert size[heap.at(first)] == size[heap.at(second)] == 32
    assert heap.structure.retained_bytes[heap.follow("::PAIR")] == 40 + 24 + 2 * 32 + 24 + 1016


def test_a_long_java_list_is_one_step(read):
    dump = JRubyDump()
    dump.ruby_class("Job", "@queue")
    dump.define("Link", fields="next item")
    chain = dump.new("Link", item=dump.ruby_string(b"last"))
    for _ in range(20_000):
        chain = dump.new("Link", next=chain)
    dump.constants["JOB"] = dump.ruby("RubyObject", "Job", var0=chain)
    assert read(dump.bytes()).paths("String") == ["Object::JOB → Job @queue.item → String"]


def test_an_instance_keeps_a_class_that_could_be_unloaded(read):
    dump = JRubyDump()
    dump.define("Loader")
    loader = dump.new("Loader")
    dump.define("Plugin", statics={"cache": dump.ruby_string(b"held")}, loader=loader)
    dump.define("Unused", statics={"cache": dump.ruby_array()}, loader=loader)
    dump.root(dump.new("Plugin"))
    heap = read(dump.bytes())
    assert heap.paths("String") == ["(JVM) → Plugin.<class>.cache → String"]
    assert heap.paths("Array") == ["(unreachable) → Array"]
