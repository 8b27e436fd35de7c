"""Dumps of JRuby 9.3, 9.4 and 10.1, against figures that other tools gave for them."""

import json
import re

import numpy as np
import pytest
from xopen import xopen

from heapgraph.loader.readers.hprof.heap import JavaHeap
from heapgraph.loader.readers.hprof.records import HprofFile
from heapgraph.loader.readers.hprof.references import JavaReferences
from support.jruby import Heap, retained_by_igraph
from support.outside import shared

pytestmark = pytest.mark.extended

# The earlier dumps of the same processes are read in test_commands.py.
VERSIONS = ["9.3.9.0-after", "9.4.14.0-after", "10.1.2.0-after", "10.1.2.0-compact-after"]
HOLDERS = {
    "InGlobal": "$leak",
    "InClassVar": "Holder @@shared",
    "InClassIvar": "Holder @own",
    "InClosure": "Object::KEPT[:closure] → Proc (local captured)",
    "InBinding": "Object::KEPT[:binding] → Binding (local bound)",
    "InFiberLocal": "Object::WORKER → Thread[:fiber_local]",
    "InThreadVar": "Object::WORKER → Thread (thread variable :thread_var)",
    "InStack": "Object::WORKER → Thread (local at leak.rb:80)",
    "InFiber": "Thread (local at leak.rb:53)",
    "InJavaMap": "Object::KEPT[:java_map] → Java::JavaUtil::HashMap.object"
    " → java.util.HashMap.table[*].value",
    "InJavaList": "(JVM) → (class java.lang.System).props → java.util.Properties.map"
    " → java.util.concurrent.ConcurrentHashMap.table[*].val → java.util.ArrayList.elementData[*]",
    "InStruct": "Object::KEPT[:struct] → Pair.left",
    "InKey": "Object::KEPT[:keyed] → Hash (key)",
    "InDefault": "Object::KEPT[:default] → Hash (default)",
    "InLateIvar": "Object::KEPT[:late] → Child @late",
    "InSingleton": "Object::KEPT[:single]",
    "InArray1": "Object::KEPT[:one][0]",
    "InArray2": "Object::KEPT[:two][0]",
    "InShifted": "Object::KEPT[:shifted][1]",
    "InSet": "Object::KEPT[:set] → Set @hash → Hash (key)",
    "InData": "Object::KEPT[:data] → #<Data subclass>.item",
    "OnlySoft": "(unreachable)",
}


@pytest.fixture(scope="module", params=VERSIONS)
def path(request):
    return shared("data", "jruby", f"jruby-{request.param}.hprof.zst")


@pytest.fixture(scope="module")
def truth(path):
    return json.loads(path.with_name("truth.json").read_text())["dumps"][path.name]


@pytest.fixture(scope="module")
def heap(path, tmp_path_factory):
    return Heap(path, tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="module")
def java(path, tmp_path_factory):
    with xopen(path, "rb", threads=0) as stream:
        return JavaHeap(HprofFile(path.name, stream, tmp_path_factory.mktemp("copy")))


def test_counts(heap, java, truth):
    assert (java.count - java.shapes.classes, java.shapes.classes) == (
        truth["java_objects"],
        truth["java_classes"],
    )
    assert java.layout == (truth["header_bytes"], truth["reference_bytes"])
    assert heap.tables.bytes.sum() == java.sizes(np.arange(java.count)).sum()
    assert truth["jruby"] in heap.catalog.process["ruby_version"]

    # The true figures include JRuby's own markers, such as UNDEF, which have no Ruby class.
    basic_objects = java.rows_of(java.shapes.descending_from("org.jruby.RubyBasicObject"))
    markers = np.count_nonzero(JavaReferences(java, host="").follow(basic_objects, "metaClass") < 0)
    is_ruby = heap.tables.type != heap.catalog.types.index("JAVA")
    assert markers < 10
    assert is_ruby.sum() + markers == truth["ruby_objects"]
    reachable = heap.structure.reachable[: heap.catalog.objects]
    assert (is_ruby & reachable).sum() + markers == truth["ruby_objects_strongly_reachable"]


def test_the_hash_and_its_sessions(heap, truth):
    expected, table = truth["sessions_hash"], heap.follow("::Registry", "::SESSIONS")
    assert heap.namer.address(table) == expected["id"]
    assert heap.tables.length[table] == expected["entries"]
    assert heap.structure.retained_bytes[table] == expected["retained_bytes"]
    assert heap.structure.dominator[table] == heap.follow("::Registry")

    assert len(heap.rows("Registry::Session")) == truth["sessions"]
    for row in heap.rows("Registry::Session"):
        variables = heap.edges(row)
        number = int(heap.namer.sample(variables["@id"]))
        assert heap.namer.path(row) == f'Registry::SESSIONS["s{number}"] → Registry::Session'
        assert heap.namer.sample(variables["@payload"]) == f"payload-{number:05}-".ljust(80, "x")


def test_every_marker_has_its_path(heap, truth):
    for marker in [*HOLDERS, "OnlyWeak", "Garbage"]:
        paths = [re.sub(r"Set\.hash", "Set @hash", path) for path in heap.paths(marker)]
        assert paths == [f"{HOLDERS.get(marker)} → {marker}"] * truth["marker_counts"].get(marker, 0)


def test_ruby_objects_retain_what_they_do_in_the_java_heap(heap, java):
    """Not so modules and threads, which also get their cached constants and their stacks."""
    references = JavaReferences(java, host="")
    references.targets[references.weak_slots()] = -1
    slots = np.flatnonzero(references.targets >= 0)
    edges = np.column_stack((references.holders(slots), references.targets[slots])).tolist()
    roots = np.setdiff1d(np.append(references.root_targets, references.permanent), [-1]).tolist()
    everything = np.arange(java.count)
    retained = retained_by_igraph(java.sizes(everything).tolist(), edges, roots)
    expected = dict(zip(java.ids(everything).tolist(), retained, strict=True))

    exempt = [heap.catalog.types.index(word) for word in ("JAVA", "CLASS", "MODULE")]
    compared = ~np.isin(heap.tables.type, exempt) & heap.structure.reachable[: heap.catalog.objects]
    compared[heap.rows("Thread")] = False
    addresses = heap.tables.address[compared].tolist()
    found = dict(
        zip(addresses, heap.structure.retained_bytes[: len(compared)][compared].tolist(), strict=True)
    )
    assert len(found) > 3000
    assert found == {address: expected[address] for address in addresses}
