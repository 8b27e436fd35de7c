# frozen_string_literal: true

require "helper"

class TestHeap < AgentTest
  def test_a_census_is_whole_though_a_gc_releases_most_pages_meanwhile
    assert_equal "50\n", ruby(<<~RUBY)
      garbage = Array.new(400_000) { [] }
      kept = Array.new(50) { Array.new(1000) { [] }.then { |between| garbage.concat(between) && between.clear && Array.new(777) } }
      steps = 0
      collector = TracePoint.new(:b_call) { garbage.clear && 3.times { GC.start } if (steps += 1) == 380_000 }
      found = collector.enable { Heapgraph.const_get(:Census).take(1000) }
      p found.count { |address, _, _| kept.any? { |each| Heapgraph.const_get(:Core).address(each) == address } }
    RUBY
  end
end
