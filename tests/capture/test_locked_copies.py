"""A forked copy that locks up never holds the application."""

import os
import subprocess
import threading
import time
from pathlib import Path

import psutil
import pytest

from heapgraph import attach
from support import outside
from support.live import Heap, ruby_process

pytestmark = pytest.mark.extended

DUMP = 'Heapgraph.dump("{}/1.json") && "written" rescue $!.message'
# Shortens the waits, for the tests in which they run out.
IMPATIENT = """
Heapgraph.const_get(:ForkedTask).class_eval do
  {START_SECONDS: [0.5] * 6, STILL_SECONDS: 2}.each { |name, value| remove_const(name); const_set(name, value) }
end
"""


@pytest.fixture
def lock_copies(tmp_path_factory, monkeypatch):
    library = tmp_path_factory.mktemp("library") / "locked_copies.so"
    source = Path(__file__).parent / "programs" / "locked_copies.c"
    subprocess.run([outside.program("cc"), "-shared", "-fPIC", "-pthread", source, "-o", library], check=True)

    def lock(count):
        monkeypatch.setenv("LD_PRELOAD", str(library))
        monkeypatch.setenv("LOCKED_COPIES", str(count))

    return lock


def assert_is_as_before(target):
    assert psutil.Process(target.pid).children() == []
    assert target.ask("GC.enable") == "false"


def test_a_copy_that_never_starts_is_replaced(lock_copies, version, tmp_path):
    lock_copies(2)
    with ruby_process("module Keep; end", version=version) as target:
        assert "written" in target.ask(DUMP.format(tmp_path))
        assert_is_as_before(target)
    heap = Heap(tmp_path / "1.json")
    assert heap.module("Keep")
    assert heap.catalog.warnings == []


@pytest.mark.parametrize(
    ("code", "outcome"), [("", "the forked copy died"), ("Ractor.new { Ractor.receive }", "written")]
)
def test_a_copy_that_dies_at_once_is_replaced_only_beside_a_ractor(lock_copies, code, outcome, tmp_path):
    lock_copies(1)
    with ruby_process(code, env={"COPIES_GIVE_UP": "1"}) as target:
        assert outcome in target.ask(DUMP.format(tmp_path))
        assert_is_as_before(target)


def test_memory_figures_come_from_the_next_copy(lock_copies):
    lock_copies(1)
    with ruby_process() as target:
        assert (
            target.ask("Heapgraph.const_get(:Memory).figures(fork: true).key?(:malloc_used_bytes)") == "true"
        )
        assert_is_as_before(target)


def test_the_dump_is_declined_if_no_copy_starts(lock_copies, tmp_path):
    lock_copies(6)
    with ruby_process(IMPATIENT) as target:
        assert "6 forked copies in a row locked up" in target.ask(DUMP.format(tmp_path))
        assert list(tmp_path.iterdir()) == []
        assert_is_as_before(target)
        with attach(target.pid) as process:
            process.dump(tmp_path / "1.json")


def test_a_copy_that_locks_up_later_is_given_up(tmp_path):
    with ruby_process(IMPATIENT + "def ObjectSpace.dump_all(**) = sleep") as target:
        assert "stood still for 2 seconds" in target.ask(DUMP.format(tmp_path))
        assert list(tmp_path.iterdir()) == []
        assert_is_as_before(target)


def test_a_copy_that_waits_for_a_slow_reader_is_not_given_up(tmp_path):
    def read_late():
        with (tmp_path / "pipe").open("rb") as pipe:
            time.sleep(5)
            (tmp_path / "1.json").write_bytes(pipe.read())

    os.mkfifo(tmp_path / "pipe")
    reader = threading.Thread(target=read_late, daemon=True)
    reader.start()
    files = f'%w[pipe 1.json.names].map {{ File.open("{tmp_path}/#{{_1}}", "wb") }}'
    take = "Heapgraph.const_get(:Dump).new(*files).take(gc: true, fork: true)"
    # On a busy machine, the copy's wait for its own copy could outlast the shortened limit.
    no_figures = "Heapgraph.const_get(:Memory).define_singleton_method(:breakdown_from_copy) { |*, **| {} }"
    with ruby_process(f"{IMPATIENT}{no_figures}; module Keep; end") as target:
        assert target.ask(f"files = {files}; {take}; files.each(&:close).size") == "2"
    reader.join()
    assert Heap(tmp_path / "1.json").module("Keep")
