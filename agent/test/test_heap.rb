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

  def test_a_census_makes_little_garbage_and_runs_no_override
    assert_equal "[true, 2]\n", ruby(<<~RUBY)
      kept = [Array.new(50_000) { [] }, Class.new(Array) { def size; exit!(1); end }.new(50_000)]
      Hash.prepend(Module.new { def size; exit!(1); end })
      before = GC.stat(:total_allocated_objects)
      found = Heapgraph.const_get(:Census).take
      p [GC.stat(:total_allocated_objects) - before < 5000, found.count { |_, _, size| size == 50_000 }]
    RUBY
  end
end
