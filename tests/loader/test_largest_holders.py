"""The first look of a hunt names where memory has piled up."""

import heapgraph
from heapgraph.loader.largest_holders import largest_holders
from support.live import ruby_process

PILES = """
Link = Struct.new(:previous, :text)
class Wrapper
  def initialize; @rows = { all: Array.new(9000) { "r" * 1000 } }; end
end
module App
  WRAPPED = Wrapper.new
  LOG = "x" * 7_000_000
  BACKLOG = Queue.new.tap { |queue| 5000.times { queue << "q" * 1000 } }
  LAST = 3000.times.inject(nil) { |link, _| Link.new(link, "l" * 1000) }
  GROUPS = Array.new(4) { Array.new(500) { "g" * 1000 } }
end
"""


def test_each_pile_is_named_once_past_its_wrappers(tmp_path):
    with ruby_process(PILES) as target, heapgraph.attach(target.pid) as process:
        process.dump(tmp_path / "1.json")
    found = largest_holders(tmp_path / "1.json", 9, None)
    assert not any("Heapgraph" in each.path for each in found)
    assert [(each.path, each.length, each.retained_bytes // 1_000_000) for each in found[:5]] == [
        ("App::WRAPPED → Wrapper @rows[:all] → Array", 9000, 9),
        ("App::LOG → String", 7_000_000, 7),
        ("App::BACKLOG → Thread::Queue", 5000, 5),
        ("App::LAST → Link", None, 3),
        ("App::GROUPS → Array", 4, 2),
    ]
