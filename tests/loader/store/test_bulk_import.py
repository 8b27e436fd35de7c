"""The bulk importer against the Bolt writer, on a server of their own."""

import pytest

import heapgraph
from heapgraph.database.store import is_untouched
from support.heaps import DATA, Heap
from support.homes import contents, own_home

pytestmark = pytest.mark.extended
FILE = DATA / "cruby" / "ruby-4.0.json.zst"


class Steps(heapgraph.Progress):
    def __init__(self):
        self.seen = []

    def step(self, description, total=None, unit="items"):
        self.seen.append(description)
        return super().step(description, total, unit)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with own_home(tmp_path_factory.mktemp("bulk")), heapgraph.connect(progress=Steps()) as graph:
        yield graph


@pytest.fixture
def imports(store, monkeypatch):
    """Makes Bolt look so slow that the importer wins on any dump, and counts the imports."""
    monkeypatch.setattr("heapgraph.loader.loading.BOLT_SECONDS_PER_OBJECT", 100)
    store.progress.seen.clear()
    return lambda: store.progress.seen.count("Importing into Neo4j")


def awkward(path):
    heap = Heap(0x770000000000)
    heap.module(
        "Odd", heap.hash({text: heap.string(text * 900) for text in ("a;b", 'c,"d"', "\n", " é ", "", "x")})
    )
    heap.roots["global_tbl"] = [heap.instance("Thing;x") for _ in range(90)]
    return heap.write(path)


def test_both_writers_give_the_same_graph_and_other_dumps_survive(store, imports, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("heapgraph.loader.loading.BOLT_SECONDS_PER_OBJECT", 0)
        # Many blocks, of which some have too many references to take them along.
        patch.setattr("heapgraph.loader.writers.objects._BLOCK", 1000)
        patch.setattr("heapgraph.loader.writers.objects._MAX_REFERENCES", 2500)
        dumps = [store.load(FILE, tags={"host": "a"}), store.load(awkward(tmp_path / "odd.json"))]
        store.load(FILE, name="alias")
    over_bolt = [(dump.info, contents(store, dump.name)) for dump in dumps]
    assert imports() == 0

    new = store.load(DATA / "cruby" / "ruby-2.3.json.zst")
    assert imports() == 1
    for dump, (properties, written) in zip(dumps, over_bolt, strict=True):
        imported = contents(store, dump.name)
        assert store.dump(dump.name).info == properties
        assert (list(written - imported)[:2], list(imported - written)[:2]) == ([], [])
    assert store.dump("alias").name == dumps[0].name
    assert new.why("Session").objects == 50
    assert {row["state"] for row in store.cypher("SHOW INDEXES YIELD state")} == {"ONLINE"}
    assert is_untouched(store.database)


def test_drop_gives_the_space_back(store, imports):
    dump = store.load(FILE)
    before = heapgraph.server_status().store_bytes
    store.drop(dump.name)
    assert heapgraph.server_status().store_bytes < before - 100 * dump.info.objects
    assert dump.name not in [each.name for each in store.dumps()]


def test_one_property_that_a_user_set_is_kept(store, imports, tmp_path):
    name = store.load(awkward(tmp_path / "odd.json")).name
    before = imports()
    store.cypher("MATCH (o:Object {dump: $dump, label: 'Odd'}) SET o.bytes = 1", {"dump": name}, write=True)
    store.load(Heap(0x771000000000).write(tmp_path / "later.json"))
    assert imports() == before
    assert store.cypher("MATCH (o:Object {label: 'Odd'}) RETURN o.bytes AS bytes") == [{"bytes": 1}]
