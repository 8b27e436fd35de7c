"""A disk that fills under Neo4j, and a store that will not open, cost no dump."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

import heapgraph
from heapgraph import DatabaseError
from heapgraph.database.managed import disk_space
from heapgraph.database.store import is_untouched
from support import outside
from support.heaps import Heap
from support.homes import contents, own_home
from support.managed import kill, wait_until

pytestmark = pytest.mark.extended


class Told(heapgraph.Progress):
    def __init__(self):
        self.steps, self.warnings = [], []

    def step(self, description, total=None, unit="items"):
        self.steps.append(description)
        return super().step(description, total, unit)

    def warn(self, message):
        self.warnings.append(message)


def things(path, count):
    heap = Heap(0x790000000000 + count * 0x1000000)
    heap.module("Kept", heap.array([heap.instance("Thing") for _ in range(count)]))
    return heap.write(path)


def everything(graph):
    return [(dump.info, contents(graph, dump.name)) for dump in graph.dumps()], graph.dump("alias").name


@pytest.fixture(scope="module")
def small_home(tmp_path_factory):
    """Neo4j's own folder is a small file system, and the tables lie outside it."""
    files, home = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("small-disk")
    (home / "server").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", home / "server"]
    if subprocess.run(mount, capture_output=True).returncode:
        outside.missing("the right to mount a small file system")
    try:
        with own_home(home):
            with heapgraph.connect() as graph:
                graph.load(things(files / "first.json", 30), name="monday", tags={"host": "web"})
                graph.load(files / "first.json", name="alias", tags={"build": "7"})
                graph.load(things(files / "second.json", 40), objects=False)
                graph.drop(graph.load(things(files / "dropped.json", 50)).name)
            shutil.rmtree(files)
            yield home
    finally:
        subprocess.run(["umount", "--lazy", home / "server"], check=True)


@pytest.fixture
def stored(small_home):
    with heapgraph.connect() as graph:
        return everything(graph)


@contextmanager
def filled(home, but):
    filler = home / "server" / "filler"
    subprocess.run(["fallocate", "-l", str(shutil.disk_usage(filler.parent).free - but), filler], check=True)
    try:
        yield
    finally:
        filler.unlink()


def test_a_load_that_would_not_fit_is_refused_and_questions_are_still_answered(small_home, stored, tmp_path):
    pid = heapgraph.server_status().pid
    with heapgraph.connect() as graph:
        with filled(small_home, but=disk_space.RESERVE_BYTES + 1_000_000):
            with pytest.raises(
                DatabaseError, match=r"not enough space on the disk of .*server: \d+ MB are free"
            ):
                graph.load(things(tmp_path / "large.json", 9000))
            assert everything(graph) == stored
        graph.drop(graph.load(things(tmp_path / "small.json", 9)).name)
    assert heapgraph.server_status().pid == pid


@pytest.mark.parametrize(
    "meanwhile",
    ["nothing", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("stop", "kill"))],
)
def test_a_disk_that_fills_during_a_load(small_home, stored, tmp_path, meanwhile):
    file = things(tmp_path / "large.json", 9000)
    with heapgraph.connect() as graph, filled(small_home, but=2_000_000):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(disk_space, "has_space", lambda *_: True)  # as if it filled just after each check
            with pytest.raises(DatabaseError, match="ran out of space under Neo4j"):
                graph.load(file)
        if meanwhile == "stop":
            heapgraph.stop_server()
        elif meanwhile == "kill":
            kill(heapgraph.server_status().pid)
        with heapgraph.connect() as other, pytest.raises(DatabaseError, match="not enough space"):
            other.dumps()
    with heapgraph.connect() as graph:
        assert everything(graph) == stored
        assert graph.load(file).why("Thing").objects == 9000
        graph.drop("large")


@pytest.mark.parametrize("writer", ["bolt", pytest.param("importer", marks=pytest.mark.exhaustive)])
def test_a_store_that_will_not_open_is_set_aside_and_rebuilt(small_home, stored, monkeypatch, writer):
    monkeypatch.setattr("heapgraph.loader.restoring.BOLT_SECONDS_PER_OBJECT", 100 * (writer == "importer"))
    heapgraph.stop_server()
    damaged = (small_home / "server" / "data").resolve()
    (damaged / "databases" / "neo4j" / "neostore").write_bytes(b"x" * 100)
    with heapgraph.connect(progress=(told := Told())) as graph:
        assert everything(graph) == stored
        assert graph.dump("monday").tags == {"build": "7", "host": "web"}
        assert is_untouched(graph.database)
    (kept,) = small_home.glob(f"server/set-aside/*{damaged.name}")
    assert (kept / "databases" / "neo4j" / "neostore").read_bytes().startswith(b"x" * 100)
    assert [str(kept) in warning for warning in told.warnings] == [True]
    assert ("Importing into Neo4j" in told.steps) == (writer == "importer")


@pytest.mark.exhaustive
def test_an_interrupted_rebuild_goes_on(small_home, stored):
    heapgraph.stop_server()
    (small_home / "server" / "data" / "databases" / "neo4j" / "neostore").write_bytes(b"x" * 100)

    def interrupt(lease, properties):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, heapgraph.connect() as graph, suppress(KeyboardInterrupt):
        patch.setattr("heapgraph.loader.store.leases.Lease.publish", interrupt)
        graph.dumps()
        pytest.fail("nothing was rebuilt")
    with heapgraph.connect() as graph:
        assert everything(graph) == stored


@pytest.mark.exhaustive
def test_damaged_accounts_are_made_anew_beside_the_same_graph(small_home, stored):
    heapgraph.stop_server()
    store = (small_home / "server" / "data").resolve()
    (store / "databases" / "system" / "neostore").write_bytes(b"x")
    with heapgraph.connect() as graph:
        assert everything(graph) == stored
    assert (small_home / "server" / "data").resolve() == store


def test_indexes_that_a_killed_import_left_unbuilt_are_announced(small_home):
    with heapgraph.connect() as graph:
        graph.database.write("MATCH (s:HeapgraphStore) SET s.imported = 1")
    with heapgraph.connect(progress=(told := Told())) as graph:
        graph.dumps()
    assert told.steps == ["Building indexes"]


@pytest.mark.exhaustive
def test_drops_leave_neither_tables_nor_transaction_logs(small_home, stored, tmp_path):
    tables = set(small_home.glob("tables/*/*"))
    with heapgraph.connect() as graph:
        names = [graph.load(things(tmp_path / f"{count}.json", count)).name for count in range(3000, 3004)]
        assert set(small_home.glob("tables/*/*")) > tables
        for name in names:
            graph.drop(name)
    assert set(small_home.glob("tables/*/*")) == tables
    # The drops fill about eight logs.
    logs = small_home / "server" / "data" / "transactions" / "neo4j"
    wait_until(lambda: len(list(logs.glob("neostore.*"))) <= 2, seconds=30)


@pytest.mark.exhaustive
def test_a_store_that_drops_left_mostly_empty_is_compacted(small_home, stored, tmp_path, monkeypatch):
    with heapgraph.connect() as graph:
        name = graph.load(things(tmp_path / "large.json", 20_000)).name
        before = graph.database.server.graph_bytes()
        monkeypatch.setattr("heapgraph.loader.loading._NEGLIGIBLE_BYTES", 1_000_000)
        graph.drop(name)
        assert graph.database.server.graph_bytes() < before / 2
        assert everything(graph) == stored
