"""Whatever ends a load, earlier dumps stay whole, no half dump shows, and the next command cleans up."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import heapgraph
from support import outside
from support.heaps import DATA, Heap
from support.homes import contents, own_home, start

pytestmark = pytest.mark.extended
PAUSING = [sys.executable, str(Path(__file__).with_name("pausing.py"))]
FILE = DATA / "cruby" / "ruby-2.3.json.zst"


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    with own_home(tmp_path_factory.mktemp("interrupted")) as home:
        heap = Heap(0x780000000000)
        heap.module("Kept", heap.array([heap.instance("Thing") for _ in range(30)]))
        with heapgraph.connect() as graph:
            graph.load(heap.write(tmp_path_factory.mktemp("files") / "earlier.json"))
            kept = contents(graph, "earlier")
        yield home, kept


def assert_recovers(earlier, visible):
    home, kept = earlier
    with heapgraph.connect() as graph:
        assert [dump.name for dump in graph.dumps()] == ["earlier", *["ruby-2.3"] * visible]
        assert contents(graph, "earlier") == kept
        dump = graph.load(FILE)
        assert (dump.name, dump.why("Session").objects) == ("ruby-2.3", 50)
        assert graph.cypher("MATCH (o:Object {dump: $dump}) RETURN count(o) AS n") == [{"n": 5589}]
        graph.drop(dump.name)
        assert graph.cypher("MATCH (n {dump: 'ruby-2.3'}) RETURN n") == []
    assert list((home / "work").iterdir()) == []
    assert len(list(home.glob("tables/*/*/catalog.json"))) == 1


@pytest.mark.parametrize(
    ("stage", "victim", "visible"),
    [
        ("Reading", "kill", False),
        ("Writing the outline", "kill", False),
        ("Writing the objects", "kill", False),
        ("Writing the objects", "interrupt", False),
        ("Writing the objects", "server", False),
        ("Preparing the import", "kill", False),
        ("Stopping Neo4j", "kill", False),
        ("Building indexes", "kill", True),
    ],
)
def test_an_interrupted_load(earlier, stage, victim, visible):
    is_import = not stage.startswith(("Reading", "Writing"))
    process = start(stage, "import" if is_import else "bolt", "load", FILE, command=PAUSING)
    assert process.stdout.readline() == "paused\n", process.communicate()
    if victim == "server":
        os.kill(heapgraph.server_status().pid, signal.SIGKILL)
    process.send_signal(
        {"kill": signal.SIGKILL, "interrupt": signal.SIGINT, "server": signal.SIGUSR1}[victim]
    )
    errors = process.communicate()[1]
    assert process.returncode == {"kill": -9, "interrupt": 130, "server": 1}[victim]
    assert "Traceback" not in errors
    assert_recovers(earlier, visible)


def test_a_full_disk(earlier):
    work = earlier[0] / "work"
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", work], capture_output=True
    ).returncode:
        outside.missing("the right to mount a small file system")
    try:
        process = start("load", FILE)
        errors = process.communicate()[1]
    finally:
        subprocess.run(["umount", work], check=True)
    assert (process.returncode, "No space left" in errors, "Traceback" in errors) == (1, True, False)
    assert_recovers(earlier, visible=False)
