"""Whatever ends a load, earlier dumps stay whole, no half dump shows, and the next command cleans up."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import heapgraph
from heapgraph.database.store import is_untouched
from support import outside
from support.heaps import DATA, Heap
from support.homes import contents, own_home, start
from support.managed import kill

pytestmark = pytest.mark.extended
PAUSING = [sys.executable, str(Path(__file__).with_name("pausing.py"))]
SIGNALS = {"kill": signal.SIGKILL, "interrupt": signal.SIGINT, "server": signal.SIGUSR1}
# Each with whether the new dump is in the store by its end.
BOLT_STAGES = dict.fromkeys(["Reading", "Analysing", "Writing the outline", "Writing the objects"], False)
IMPORT_STAGES = dict.fromkeys(["Preparing the import", "Importing", "Stopping Neo4j"], False)
IMPORT_STAGES |= dict.fromkeys(["Starting Neo4j", "Building indexes"], True)
# The other cases each restart the server, and so take too long for every run.
ALWAYS = {(stage, "kill") for stage in [*BOLT_STAGES, "Preparing the import", "Starting Neo4j"]}
ALWAYS |= {("Writing the objects", "interrupt"), ("Writing the objects", "server")}
CASES = [
    pytest.param(stage, victim, marks=() if (stage, victim) in ALWAYS else pytest.mark.exhaustive)
    for victim in SIGNALS
    for stage in BOLT_STAGES | IMPORT_STAGES
    if (stage, victim) != ("Stopping Neo4j", "server")  # there is none to kill
]


def things(path, base, count):
    heap = Heap(base)
    heap.module("Kept", heap.array([heap.instance("Thing") for _ in range(count)]))
    return heap.write(path)


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    with own_home(tmp_path_factory.mktemp("interrupted")) as home:
        with heapgraph.connect() as graph:
            graph.load(things(files / "earlier.json", 0x780000000000, 30))
            kept = contents(graph, "earlier")
        yield home, kept, things(files / "later.json", 0x781000000000, 900)


def assert_recovers(earlier, visible):
    home, kept, file = earlier
    with heapgraph.connect() as graph:
        assert [dump.name for dump in graph.dumps()] == ["earlier", *["later"] * visible]
        assert contents(graph, "earlier") == kept
        dump = graph.load(file)
        assert (dump.name, dump.why("Thing").objects) == ("later", 900)
        written = graph.cypher("MATCH (o:Object {dump: $dump}) RETURN count(o) AS n")
        assert written == [{"n": dump.info.objects}]
        graph.drop(dump.name)
        assert graph.cypher("MATCH (n {dump: 'later'}) RETURN n") == []
        assert is_untouched(graph.database)
    assert list((home / "work").iterdir()) == []
    assert len(list(home.glob("tables/*/*/catalog.json"))) == 1
    assert len(list((home / "server" / "stores").iterdir())) == 1


@pytest.mark.parametrize(("stage", "victim"), CASES)
def test_an_interrupted_load(earlier, stage, victim):
    writer = "import" if stage in IMPORT_STAGES else "bolt"
    process = start(stage, writer, "load", earlier[2], command=PAUSING)
    assert process.stdout.readline() == "paused\n", process.communicate()
    if victim == "server":
        kill(heapgraph.server_status().pid)
    process.send_signal(SIGNALS[victim])
    errors = process.communicate()[1]
    assert "Traceback" not in errors
    if victim == "server":  # the command either starts it again or says what to do
        assert process.returncode == 0 or (process.returncode, "hint: " in errors) == (1, True), errors
    else:
        assert process.returncode == {"kill": -9, "interrupt": 130}[victim]
    assert_recovers(earlier, process.returncode == 0 or (BOLT_STAGES | IMPORT_STAGES)[stage])


def test_a_full_disk(earlier):
    work = earlier[0] / "work"
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", work], capture_output=True
    ).returncode:
        outside.missing("the right to mount a small file system")
    try:
        process = start("load", DATA / "cruby" / "ruby-2.3.json.zst")
        errors = process.communicate()[1]
    finally:
        subprocess.run(["umount", work], check=True)
    assert (process.returncode, "not enough space" in errors, "Traceback" in errors) == (1, True, False)
    assert_recovers(earlier, visible=False)
