"""The agent reads the sizes of holders and records the stacks that add to them."""

import json
import socket

import pytest

from heapgraph import CaptureError, attach
from heapgraph.capture import tracking
from heapgraph.capture.tracking import TrackRequest
from heapgraph.common.frames import place_of
from heapgraph.common.locator import Locator, LocatorStep
from heapgraph.common.rises import work_name
from support.live import ruby_process, until

SHOP = """require "objspace"
module Shop
  KEPT = []
  def self.make; Object.new; end
  def self.keep(item)
    item.itself
    KEPT << item
    nil
  end
  def self.sell; keep(make); end
  def self.browse; keep(make); KEPT.pop; end
  def self.look; make; end
  def self.stow(into); into << make; nil; end
  def self.swap; @log = (@log || []) + [1]; nil; end
end
def address(object); Integer(ObjectSpace.dump(object)[/0x\\h+/]); end"""
PROBES = "ObjectSpace.each_object(TracePoint).count(&:enabled?)"


def locator(target, code, class_name, *steps):
    return Locator(int(target.ask(f"address({code})")), class_name, [LocatorStep(*step) for step in steps])


def kept_order(target):
    name = locator(target, "Shop", "Module", ("::KEPT", "Array"))
    return TrackRequest("k", [locator(target, "Shop::KEPT", "Array")], names=[name])


def lines(stack):
    return [int(place_of(frame).rpartition(":")[2]) for frame in stack.frames[:2]]


def test_only_the_stacks_of_what_stays_are_reported(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        assert tracking.track(process, [kept_order(target)]).sizes == {"k": 0}
        target.ask("6.times { Shop.sell; Shop.browse; Shop.look }")
        reading = tracking.read(process)
        [stack] = tracking.stacks(process)["k"]
    assert (reading.sizes, reading.additions) == ({"k": 6}, {"k": 12})
    assert (stack.objects, lines(stack)) == (6, [7, 10])


def test_only_evals_with_a_keyword_call_of_the_class_are_sampled(version):
    program = """require "objspace"
    module Money; def self.show(cents, unit: "$"); end; end
    def guilty; eval("[1].each { Money.show(1, unit: '$') }"); end
    def healthy; eval("Money.show(1)"); eval("1.5.round(half: :up)"); end"""
    with ruby_process(program, version=version) as target, attach(target.pid) as process:
        address = target.ask("ObjectSpace.dump(Money.singleton_class)[/0x(\\h+)/, 1].hex")
        tracking.track(process, [TrackRequest("k", cached_on=[hex(int(address))])])
        target.ask("3.times { healthy; guilty; healthy }")
        [stack] = tracking.stacks(process)["k"]
        tracking.untrack(process)
        assert target.ask(PROBES) == "0"
    assert (stack.objects, lines(stack)[0]) == (3, 3)


def test_where_the_maker_does_not_add_its_callers_are_offered(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        tracking.track(
            process, [TrackRequest("k", [locator(target, "Shop::KEPT", "Array")], places=[("-e", 4)])]
        )
        target.ask("3.times { Shop.stow(Shop::KEPT) }")
        reading = tracking.read(process)
        assert (reading.additions, reading.leads["k"][0][:2]) == ({"k": 0}, [("-e", 4), ("-e", 13)])
        tracking.watch_too(process, {"k": [("-e", 13)]})
        target.ask("3.times { Shop.stow(Shop::KEPT) }")
        [stack] = tracking.stacks(process)["k"]
    assert (stack.objects, lines(stack)[0]) == (3, 13)


def test_without_a_holder_the_line_that_makes_the_objects_is_sampled(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        tracking.track(process, [TrackRequest("k", places=[("-e", 4)])])
        target.ask("3.times { Shop.sell }; Shop.look")
        assert tracking.read(process).runs == {"k": 4}
        found = tracking.stacks(process)["k"]
    assert [(stack.objects, lines(stack)) for stack in found] == [(3, [4, 10]), (1, [4, 12])]


def test_a_holder_that_is_replaced_by_a_copy_is_found_anew(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        log = locator(target, "Shop", "Module", ("@log", "Array"))
        tracking.track(process, [TrackRequest("k", [log], names=[log])])
        target.ask("4.times { Shop.swap }")
        assert tracking.read(process).sizes == {"k": 4}
        assert [lines(stack)[0] for stack in tracking.stacks(process)["k"]] == [14]


def test_holders_of_every_kind_are_measured_without_running_their_code(version):
    code = f"""{SHOP}
    require "set"
    class Spy < Hash; def size; $called = true; end; def keys; $called = true; end; end
    ALL = [Spy[1, 2, 3, 4], Set[1, 2, 3], Queue.new << 1, +"12345", Thread.new {{ sleep }}.tap {{ |t| t[:a] = 1 }}]
    """
    names = ["Spy", "Set", "Thread::Queue", "String", "Thread"]
    with ruby_process(code, version=version) as target, attach(target.pid) as process:
        orders = [
            TrackRequest(f"k{at}", [locator(target, f"ALL[{at}]", name)]) for at, name in enumerate(names)
        ]
        orders += [
            TrackRequest("moved", [locator(target, "ALL", "Hash")]),
            TrackRequest("threads", counts_threads=True),
        ]
        sizes = tracking.track(process, orders).sizes
        assert [sizes[order.key] for order in orders] == [2, 3, 1, 5, 1, 0, 2]
        tracking.stacks(process)
        assert target.ask("$called") == "nil"


@pytest.mark.parametrize("ending", ["untrack", "hang up"])
def test_nothing_stays_switched_on(version, ending):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        tracking.track(process, [kept_order(target)])
        assert int(target.ask(PROBES)) > 0
        assert target.ask(f"Process.wait2(fork {{ exit!({PROBES}) }}).last.exitstatus") == "0"
        tracking.untrack(process) if ending == "untrack" else process.close()
        until(lambda: target.ask(PROBES) == "0")


def test_a_probe_in_a_hot_method_is_taken_off_without_being_asked(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        tracking.track(
            process, [TrackRequest("k", [locator(target, "Shop::KEPT", "Array")], places=[("-e", 4)])]
        )
        assert target.ask(PROBES) == "1"
        target.ask("Thread.new { loop { Shop.look } }; 0")
        until(lambda: target.ask(PROBES) == "0")


def test_a_caller_is_not_blamed_once_the_probe_that_saw_the_line_is_off():
    code = f"""{SHOP}
    def churn; 10_000.times {{ nil }}; Shop::KEPT << 1; end
    def caller_of_churn; churn; end"""
    with ruby_process(code) as target, attach(target.pid) as process:
        places = [("-e", 17), ("-e", 18)]
        tracking.track(process, [TrackRequest("k", [locator(target, "Shop::KEPT", "Array")], places=places)])
        while target.ask(f"caller_of_churn; {PROBES}") == "2":
            tracking.read(process)
        target.ask("3.times { caller_of_churn }")
        assert {lines(stack)[0] for stack in tracking.stacks(process)["k"]} == {17}


def test_busy_threads_and_their_timeouts_survive_probes_that_come_and_go(version):
    code = f"""{SHOP}
    Thread.abort_on_exception = true
    class Late < StandardError; end
    $raised = $caught = 0
    WORKERS = Array.new(2) do
      Thread.new do
        Thread.handle_interrupt(Late => :never) do
          loop do
            Thread.handle_interrupt(Late => :immediate) {{ loop {{ Shop.browse; Thread.pass if rand < 0.01 }} }}
          rescue Late
            $caught += 1
          end
        end
      end
    end
    sleep 0.1
    """
    with ruby_process(code, version=version) as target, attach(target.pid) as process:
        order = kept_order(target)
        for _ in range(3):
            tracking.track(process, [order])
            target.ask(
                "20.times { |at| WORKERS[at % 2].raise(Late); $raised += 1; sleep 0.001 until $caught == $raised }"
            )
            tracking.untrack(process)
        assert target.ask("$caught") == "60"


def test_reading_is_no_traffic(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        tracking.track(process, [kept_order(target)])
        first, second = tracking.read(process), tracking.read(process)
        target.ask("100.times { Shop.look }")
        assert second.work - first.work < 50
        assert tracking.read(process).work - second.work >= 100


def test_following_is_declined_after_a_ractor():
    with ruby_process(f"{SHOP}\nRactor.new {{ 1 }}") as target, attach(target.pid) as process:
        with pytest.raises(CaptureError, match="once a Ractor has started"):
            tracking.track(process, [kept_order(target)])
        assert target.ask(PROBES) == "0"


def test_a_name_that_is_sent_is_never_evaluated(sockets):
    with ruby_process(SHOP) as target, attach(target.pid) as process:
        sizes = tracking.track(
            process, [TrackRequest("k", [Locator(0, "", [LocatorStep("$x = exit!", "Array")])])]
        ).sizes
        assert (sizes, target.ask("1 + 1")) == ({"k": 0}, "2")
        with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as replies:
            client.connect(str(sockets / f"{target.pid}.sock"))
            replies.readline()
            client.sendall(b"track k\n")
            assert "error" in json.loads(replies.readline())


def test_code_that_can_remove_entries_is_listed(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        log = locator(target, "Shop", "Module", ("@log", "Array"))
        tracked = tracking.track(process, [kept_order(target), TrackRequest("log", [log], names=[log])])
    assert tracked.removals == {"k": ["-e:11"], "log": []}


def test_the_method_that_adds_under_another_name_is_found_from_its_caller():
    code = f"{SHOP}\ndef serve\n  Shop.stow(Shop::KEPT)\nend"
    with ruby_process(code) as target, attach(target.pid) as process:
        tracking.track(process, [kept_order(target)])
        watched, blamed = set(), []
        while True:
            target.ask("3.times { serve }")
            found = tracking.stacks(process)["k"]
            blamed.append(lines(found[0])[0])
            if not tracking.watch_callees(process, "k", found, watched):
                break
    assert (blamed[0], blamed[-1]) == (18, 13)


def test_the_census_lists_large_containers(version):
    with (
        ruby_process("ALL = [[0] * 900_000, 'x' * 5_000_000]", version=version) as target,
        attach(target.pid) as process,
    ):
        assert [each[1:3] for each in tracking.census(process)[:2]] == [
            ("Array", 900_000),
            ("String", 5_000_000),
        ]


def test_only_the_work_whose_additions_stay_feeds_the_holder(version):
    with ruby_process(SHOP, version=version) as target, attach(target.pid) as process:
        tracking.track(process, [kept_order(target)])
        target.ask(
            '3.times { Heapgraph.label("sale") { Shop.sell }; Heapgraph.label("visit") { Shop.browse } }'
        )
        target.ask("Shop.sell; 0")
        assert [(work_name(name), count) for name, count in tracking.additions(process)["k"].fed_by] == [
            ("sale", 3),
            (None, 1),
        ]
