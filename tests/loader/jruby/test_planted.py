"""A real JRuby, dumped through jcmd, once with its code compiled and once interpreted."""

import re
import stat
import subprocess
from pathlib import Path

import pytest

from heapgraph import CaptureError
from heapgraph.capture import jvm
from heapgraph.loader.heap.tables import Trait
from support.jruby import Heap, running
from support.outside import program

pytestmark = pytest.mark.slow

PATHS = {
    "Global": "$till",
    "ClassVariable": "Shop::Till @@drawer",
    "ClassLevel": "Shop::Till @receipts",
    "Late": "Shop::LATE → Shop::Till @late",
    "Wide": "Shop::WIDE → Shop::Wide @last",
    "Accented": "Shop::CAFE → Shop::Café @crème",
    "Local": "Shop::CLOSURE → Proc (local captured)",
    "Bound": "Shop::SCOPE → Binding (local bound)",
    "Self": "Shop::BLOCK → Proc (self)",
    "FiberLocal": "Object::WORKER → Thread[:request]",
    "ThreadVariable": "Object::WORKER → Thread (thread variable :user)",
    "Member": "Shop::PAIR → Shop::Pair.right",
    "SubMember": "Shop::COUPLE → Shop::Couple.left",
    "Key": "Shop::TABLE → Hash (key)",
    "ByKey": "Shop::TABLE[#<Mark::Key>]",
    "BySymbol": "Shop::TABLE[:gift]",
    "ByNumber": "Shop::TABLE[4200]",
    "ByHugeNumber": "Shop::TABLE[1099511627776]",
    "ByNil": "Shop::TABLE[nil]",
    "Default": "Shop::TABLE → Hash (default)",
    "Option": "Shop::OPTIONS[:b]",
    "Only": "Shop::ONE[0]",
    "Second": "Shop::TWO[1]",
    "Shifted": "Shop::SHIFTED[1]",
    "Walked": 'Shop::WALKED["key 200"]',
    "Queued": "Shop::QUEUE → Thread::Queue.head.item",
    "JavaList": "Shop::LIST → Java::JavaUtil::ArrayList.object → java.util.ArrayList.elementData[*]",
    "Soft": "(unreachable)",
}
PATTERNS = {
    "SharedLocal": r"Shop::CLOSURES\[[01]\] → Proc \(local shared\)",
    "Copied": r"Shop::(ORIGINAL|COPY)\[3\]",
    "InSet": r"Shop::SET → Set( @|\.)hash → Hash \(key\)",
    "Stack": r"Object::WORKER → Thread \((stack|local on_stack|local at .*planted.rb:89)\)",
    "Static": r"\(JVM\) → \(class java.lang.System\).props → java.util.Properties.*\.table\[\*\]\.val",
}


@pytest.fixture(scope="module", params=["FORCE", "OFF"], ids=["compiled", "interpreted"])
def dump(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("with space") / (
        "heap.hprof" if request.param == "OFF" else "heap.hprof.gz"
    )
    with running(
        Path(__file__).with_name("planted.rb"), options=[f"-Djruby.compile.mode={request.param}"]
    ) as ruby:
        assert ruby.stdout.readline() == b"ready\n"
        with pytest.raises(CaptureError, match="Cannot write"):
            jvm.dump(ruby.pid, Path(__file__, "no folder", path.name))
        jvm.dump(ruby.pid, path)
    return path


@pytest.fixture(scope="module")
def heap(dump, tmp_path_factory):
    return Heap(dump, tmp_path_factory.mktemp("tables"))


def holder(heap, mark):
    (path,) = heap.paths(f"Mark::{mark}")
    return path.removesuffix(f" → Mark::{mark}")


def test_the_dump_is_private_and_alone(dump):
    assert stat.S_IMODE(dump.stat().st_mode) == 0o600
    assert list(dump.parent.iterdir()) == [dump]
    assert dump.read_bytes().startswith(b"\x1f\x8b" if dump.suffix == ".gz" else b"JAVA PROFILE")


def test_another_program_gets_no_signal(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert not jvm.is_jvm(process.pid)
        with pytest.raises(CaptureError, match="not a JVM"):
            jvm.dump(process.pid, tmp_path / "heap.hprof")
    assert process.returncode == 0


def test_a_jvm_that_sigquit_would_end_is_dumped_only_while_it_listens(tmp_path):
    source = tmp_path / "Idle.java"
    source.write_text(
        "class Idle { public static void main(String[] a) throws Exception { "
        "System.out.println(); System.in.read(); } }"
    )
    command = [program("java"), "-Xrs", "-XX:TieredStopAtLevel=1", source]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        jvm.dump(process.pid, tmp_path / "1.hprof")
        Path(f"/tmp/.java_pid{process.pid}").unlink()  # as a cleaner of old temporary files does
        with pytest.raises(CaptureError, match="so jcmd would end it"):
            jvm.dump(process.pid, tmp_path / "2.hprof")
    assert process.returncode == 0


def test_every_way_of_holding_has_its_path(heap):
    assert {mark: holder(heap, mark) for mark in PATHS} == PATHS
    assert heap.rows("Mark::Weak") == []


@pytest.mark.parametrize("mark", PATTERNS)
def test_paths_that_vary_with_the_run(heap, mark):
    assert re.fullmatch(PATTERNS[mark], holder(heap, mark))


def test_values(heap):
    rows = [heap.follow("::Shop", "::VALUES", f"[{index}]") for index in range(7)]
    assert [(heap.namer.type(row), heap.namer.sample(row)) for row in rows] == [
        ("STRING", "snow ☃"),
        ("STRING", r"\xFFx"),
        ("SYMBOL", "sn☃w"),
        ("FIXNUM", "-123456"),
        ("FLOAT", "1.5"),
        ("BIGNUM", str(-(2**70))),
        ("STRING", "hij"),
    ]
    assert [heap.namer.has(row, Trait.FROZEN) for row in rows[:2]] == [True, False]
    assert heap.namer.sample(heap.follow("::WORKER")) == "worker"
    assert heap.namer.sample(heap.follow("::Shop", "::CLOSURE")).endswith("planted.rb:36")


def test_lengths(heap):
    lengths = {"SHIFTED": 3, "OPTIONS": 2, "TABLE": 5, "SET": 1, "QUEUE": 4, "PAIR": 2, "LATE": -1}
    assert {name: heap.tables.length[heap.follow("::Shop", f"::{name}")] for name in lengths} == lengths


def test_classes(heap):
    anonymous = heap.follow("::Shop", "::ANONYMOUS")
    assert heap.namer.class_name(anonymous) == "#<Shop::Till subclass>"
    assert heap.namer.has(heap.edges(anonymous)[".class"], Trait.ANONYMOUS)
    assert heap.namer.has(heap.follow("::Shop", "::Till"), Trait.CONSTANT)
    assert heap.namer.label(heap.follow("::Shop", ".class")) == "#<Class:Shop>"
    assert heap.catalog.class_files["Shop::Till"].endswith("planted.rb")
    assert not [name for name in heap.catalog.class_names if "0x" in name]


def test_a_class_leads_to_its_superclass(heap):
    (instance,) = heap.rows("#<Shop::Till subclass>")
    assert heap.namer.label(heap.edges(heap.edges(instance)[".class"])["(superclass)"]) == "Shop::Till"


def test_code_that_read_a_constant_does_not_hide_its_module(heap):
    assert heap.structure.dominator[heap.follow("::Shop", "::QUEUE")] == heap.follow("::Shop")
    assert heap.structure.dominator[heap.follow("::Shop", "::ORIGINAL")] == heap.follow("::Shop")


def test_a_hash_keeps_its_entries_while_it_is_walked(heap):
    walked = heap.follow("::Shop", "::WALKED")
    assert heap.structure.dominator[heap.rows("Mark::Walked")[0]] == walked
    assert heap.tables.bytes[walked] > 300 * 32
