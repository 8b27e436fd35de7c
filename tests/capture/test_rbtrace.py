import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from heapgraph import CaptureError, UsageError
from heapgraph.api.live import attach, live_processes, trace_calls
from heapgraph.capture import rbtrace, rbtrace_signals
from support.live import Heap, assert_detached, need_gem, ruby_process, until

SHOP = """
class Shop
  CART = { item: +"book" }
  def self.open; new.sell; end
  def sell; quick; slow; end
  def quick; end
  def slow; IO.select(nil, nil, nil, 0.06); end
end
"""
BUSY = '$stdout.sync = true; puts "ready"; loop { Shop.open; GC.start }'


@pytest.fixture(scope="module", autouse=True)
def gem():
    need_gem("rbtrace")


@pytest.fixture
def busy():
    with ruby_process(SHOP, load="rbtrace", serve=BUSY) as target:
        yield target


def queue_of(pid):
    heading, *rows = (line.split() for line in Path("/proc/sysvipc/msg").read_text().splitlines())
    return next(dict(zip(heading, row, strict=True)) for row in rows if int(row[0]) == -pid)


def first(events, count):
    with closing(events):
        return [next(events) for _ in range(count)]


def test_a_dump_has_its_names_and_leaves_the_process_as_it_was(tmp_path, sockets):
    with ruby_process(SHOP, load="rbtrace") as target:
        assert [info.via for info in live_processes() if info.pid == target.pid] == [["rbtrace"]]
        for _ in range(2):
            with attach(target.pid) as process:
                process.dump(tmp_path / "1.json")
                assert (process.via, process.class_counts()["Class"] > 100) == ("rbtrace", True)
                assert_detached(target.pid)
        assert queue_of(target.pid)["perms"] == "600"
        assert target.ask("sleep 0.01 until Thread.list.one?") == "nil"
        assert list(sockets.iterdir()) == []
        target.child.stdin.close()
        assert target.child.stderr.read() == ""
    heap = Heap(tmp_path / "1.json")
    assert heap.texts(heap.named(heap.module("Shop"))["::CART"]) == {"[:item]": "book"}


def test_calls_come_with_their_nesting_and_times(busy):
    events = first(trace_calls(busy.pid, ["Shop.open", "Shop#slow"], seconds=60), 6)
    outer = [index for index, event in enumerate(events) if event.name == "Shop.open"][-1]
    slow, opened = events[outer - 1 : outer + 1]
    assert [(event.kind, event.name, event.depth) for event in (slow, opened)] == [
        ("call", "Shop#slow", 1),
        ("call", "Shop.open", 0),
    ]
    assert opened.milliseconds >= slow.milliseconds >= 59
    assert_detached(busy.pid)


def test_slow_calls_of_any_or_of_chosen_methods(busy):
    events = first(trace_calls(busy.pid, slower_than=0.05, seconds=60), 12)
    assert {event.name for event in events} >= {"IO.select", "Shop#slow", "Shop#sell", "Shop.open"}
    assert all(event.kind == "slow" and event.milliseconds >= 50 for event in events)
    assert {
        event.name for event in first(trace_calls(busy.pid, ["Shop#sell"], slower_than=0.05, seconds=60), 3)
    } == {"Shop#sell"}


def test_gc_activity(busy):
    [event] = first(trace_calls(busy.pid, gc=True, seconds=60), 1)
    assert event.kind == "gc"
    assert event.gc_runs >= event.major_gc_runs >= 1
    assert event.milliseconds > 0


def test_tracing_ends_with_the_process(busy):
    events = trace_calls(busy.pid, ["Shop#quick"])
    next(events)
    busy.child.terminate()
    assert {event.name for event in events} <= {"Shop#quick"}
    assert not Path(f"/tmp/rbtrace-{busy.pid}.sock").exists()


@pytest.mark.parametrize(
    ("methods", "error", "message"),
    [
        ([], UsageError, "nothing to trace"),
        (["Shop.exit!(1)#x"], UsageError, "names no method"),
        (["Admin::Shop"], UsageError, "names no method"),
        (["Nope#sell"], CaptureError, "no class or module Nope"),
        (["x" * 300], CaptureError, "takes commands of 255 bytes"),
    ],
)
def test_bad_selectors_are_refused_and_jam_nothing(busy, methods, error, message):
    with pytest.raises(error, match=message):
        next(trace_calls(busy.pid, methods))
    assert_detached(busy.pid)


def test_a_live_client_is_respected_and_a_crashed_one_replaced(busy):
    code = f"""
from heapgraph.api.live import trace_calls
for _ in trace_calls({busy.pid}, ["Shop#quick"]): print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            with pytest.raises(CaptureError, match="Another rbtrace client"):
                attach(busy.pid)
            assert other.stdout.readline() == b"\n"
        finally:
            other.kill()
    assert [event.name for event in first(trace_calls(busy.pid, ["Shop#sell"], seconds=60), 2)] == [
        "Shop#sell"
    ] * 2


def test_a_deaf_process_is_explained_and_no_command_waits_for_it(monkeypatch):
    monkeypatch.setattr(rbtrace, "ANSWER_SECONDS", 0.5)
    with ruby_process("$old = trap('URG') {}", load="rbtrace") as target:
        with pytest.raises(CaptureError, match="has rbtrace but does not answer"):
            attach(target.pid)
        queue = queue_of(target.pid)
        subprocess.run(["ipcrm", "-q", queue["msqid"]], check=True)
    assert queue["qnum"] == "0"


@pytest.mark.parametrize("other", ["loop { sleep 0.02 }", "IO.select([IO.pipe.tap { $ends = _1 }[0]])"])
def test_a_process_whose_main_thread_is_blocked_answers_through_another(other, monkeypatch):
    monkeypatch.setattr(rbtrace_signals, "_THREAD_CACHE_SECONDS", 0.3)
    serve = f'$stdout.sync = true; Thread.new {{ {other} }}; puts "ready"; $stdin.gets'
    with ruby_process(load="rbtrace", serve=serve) as target, attach(target.pid) as process:
        assert process.stats().live_slots > 0


def test_each_thread_gets_a_signal_of_its_own(monkeypatch):
    """A stopped process takes no signal, like one that waits for a busy processor."""
    monkeypatch.setattr(rbtrace_signals, "_THREAD_CACHE_SECONDS", -1)
    with ruby_process("2.times { Thread.new { sleep } }", load="rbtrace") as target:
        process = psutil.Process(target.pid)
        process.suspend()
        try:
            statuses = list(Path(f"/proc/{target.pid}/task").glob("*/status"))
            until(lambda: all("(stopped)" in status.read_text() for status in statuses))
            rbtrace_signals.Signaller(process).signal()
            pending = [re.search(r"SigPnd:\s*(\w+)", status.read_text())[1] for status in statuses]
        finally:
            process.resume()
    assert [int(mask, 16) for mask in pending] == [1 << signal.SIGURG - 1] * 3


@pytest.mark.parametrize("wait", ["sleep", "sleep 600", "Thread.stop"])
def test_a_sleeping_main_thread_sleeps_on_and_keeps_its_variables(wait, tmp_path):
    serve = f"""
      $stdout.sync = true
      s = source = :mine
      Thread.new {{ loop {{ Shop.open; GC.start }} }}
      Thread.new {{ p eval($stdin.gets) }}
      puts "ready"
      {wait}
      puts "woken"
    """
    with ruby_process(SHOP, load="rbtrace", serve=serve) as target:
        with attach(target.pid) as process:
            process.dump(tmp_path / "1.json")
        events = trace_calls(target.pid, ["Shop#slow"], gc=True, seconds=60)
        with closing(events):
            assert any(event.kind == "gc" for event in events)
        assert target.ask("[s, source, Thread.main.status]") == '[:mine, :mine, "sleep"]'


def test_commands_left_in_the_queue_by_others_are_not_set_off(busy, tmp_path):
    rbtrace._Queue(psutil.Process(busy.pid)).send(("eval", "$planted = true"))
    with pytest.raises(CaptureError, match="holds commands that are not ours"):
        attach(busy.pid)
    queue = queue_of(busy.pid)
    subprocess.run(["ipcrm", "-q", queue["msqid"]], check=True)
    assert queue["qnum"] == "1"


def test_a_process_without_rbtrace_is_not_signalled():
    with ruby_process("trap('URG') { $signalled = true }", load="objspace") as target:
        with pytest.raises(CaptureError, match="has not loaded rbtrace"):
            next(trace_calls(target.pid, gc=True))
        assert target.ask("$signalled") == "nil"
