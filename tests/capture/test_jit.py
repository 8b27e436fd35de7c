"""Probes and tracing leave a JIT's code as fast as they found it."""

import pytest

from heapgraph import attach
from heapgraph.capture import tracking
from heapgraph.common.locator import Locator
from support.live import ruby_process

pytestmark = pytest.mark.extended

APP = """require "objspace"
KEPT = []
def keep = KEPT << 1
300.times { |n| eval "def m#{n}(a) = (x = 0; 8.times { |j| x += a[j & 3] + #{n} }; x)" }
eval "def all(a) = (#{Array.new(300) { |n| "m#{n}(a)" }.join(";")})"
def run = (200.times { all([1, 2, 3, 4]); keep }; RubyVM::YJIT.runtime_stats[:compiled_iseq_count])
"""


def request(target):
    address = int(target.ask("Integer(ObjectSpace.dump(KEPT)[/0x\\h+/])"))
    return tracking.TrackRequest("k", [Locator(address, "Array", [])], places=[("-e", 3)])


@pytest.mark.parametrize(
    "ruby", ["3.4", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("3.3", "4.0"))]
)
def test_yjit_has_its_room_back_after_five_probes_and_tracing_discards_nothing(ruby):
    pages = "run; RubyVM::YJIT.runtime_stats[:live_page_count]"
    with ruby_process(APP, version=ruby, env={"RUBYOPT": "--yjit"}) as target, attach(target.pid) as process:
        before = int(target.ask(pages))
        compiled = int(target.ask("run"))
        process.trace_allocations(True)
        process.trace_allocations(False)
        assert int(target.ask("run")) < compiled + 100
        for _ in range(5):
            tracking.track(process, [request(target)])
            target.ask("run")
            assert tracking.stacks(process)["k"]
            tracking.untrack(process)
        # Each probe would cost two more copies of the code. Ruby 3.3 keeps the few pages of running methods.
        assert before * 0.8 < int(target.ask(pages)) < before * 2
        assert process.memory_figures(fork=False).jit_flushes == 10


def test_a_jit_that_cannot_recover_gets_no_probe():
    with ruby_process(APP, env={"RUBYOPT": "--yjit"}) as target, attach(target.pid) as process:
        if target.ask("RubyVM::YJIT.respond_to?(:code_gc)") == "true":
            pytest.skip("this Ruby's YJIT can recover")
        tracked = tracking.track(process, [request(target)])
        assert target.ask("ObjectSpace.each_object(TracePoint).count") == "0"
    assert tracked.sizes == {"k": 0} and "would not compile the application again" in tracked.unwatched
