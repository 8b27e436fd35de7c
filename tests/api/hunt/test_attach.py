"""Hunts in processes that have loaded nothing."""

import re
from contextlib import closing

import pytest

from heapgraph.api.hunt.targets import Targets
from heapgraph.common.clock import Clock
from support.live import need_ptrace, ruby_process

LEAKING = """
module Archive
  OLD = Array.new(30_000) { |n| "from before the hunt #{n}" * 5 }
  NEW = []
  def self.keep(n)
    NEW << "entry #{n}" * 20
  end
end
def work
  (0..).each { |n| Array.new(100) { +"garbage" }; Archive.keep(n); sleep 0.002 }
end
"""


@pytest.fixture(autouse=True)
def _rights():
    need_ptrace()


@pytest.mark.extended
def test_what_is_held_already_comes_first_and_then_the_leak_with_its_line(cli, tmp_path):
    with ruby_process(f"{LEAKING}\nThread.new {{ work }}", load="rbconfig") as target:
        options = ["--attach", "--every", "1s", "--dumps", tmp_path]
        result = cli("hunt", target.pid, *options)
    before_tracking = result.stderr.partition("Tracking")[0]
    assert re.search(
        r"holds most in.*\n +[\d.]+ MB +\d+% of the heap +Archive::OLD → Array of 30,000", before_tracking
    )
    assert re.search(r"Archive::NEW.*added at +-e:6", result.stdout, re.DOTALL)
    assert [each.name for each in tmp_path.iterdir()] == [str(target.pid)]


def test_a_child_that_cannot_be_attached_to_is_left_out_with_its_reason(graph, tmp_path):
    code = """
    ready, told = IO.pipe
    reader, $alive = IO.pipe
    CHILD = fork { $alive.close; ENV["HEAPGRAPH_LISTEN"] = "0"; told.puts; reader.read }
    ready.gets
    """
    with (
        ruby_process(code, load="rbconfig") as parent,
        closing(Targets(graph, parent.pid, None, tmp_path, Clock(), load_agent=True)) as targets,
    ):
        targets.gather()
        targets.keep(targets.living)
        [target] = targets.living
        [(_, notice)] = target.timeline.notices
        assert target.pid == parent.pid
        assert notice.startswith(f"Process {parent.ask('CHILD')} has HEAPGRAPH_LISTEN=0")
