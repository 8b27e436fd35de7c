# frozen_string_literal: true

require "helper"

class TestTracing < AgentTest
  START = "Heapgraph.const_get(:Tracing).start(within_budget: true)"

  def test_old_records_are_dropped_and_new_objects_still_get_their_line
    assert_equal "[nil, 4]\n", ruby(<<~RUBY)
      #{START}
      kept = [Object.new]
      60.times { kept << Array.new(1000) { Object.new }; sleep 0.01 }
      p [ObjectSpace.allocation_sourceline(kept.first), ObjectSpace.allocation_sourceline(Object.new)]
    RUBY
  end

  def test_a_dump_just_after_records_were_dropped_waits_for_more_than_one_requests_garbage
    assert_equal "true\n", ruby(<<~RUBY)
      #{START}
      budget = Heapgraph.const_get(:Tracing).budget
      kept = []
      (kept << Array.new(1000) { Object.new }; sleep 0.01) until budget.instance_variable_get(:@has_started_afresh)
      entries = []
      Thread.new { loop { 5.times { 5000.times { Object.new }; sleep 0.01 }; entries << Object.new } }
      budget.hold
      p entries.any? { |entry| ObjectSpace.allocation_sourceline(entry) }
    RUBY
  end

  def test_a_process_that_allocates_in_large_bursts_is_not_traced
    assert_match(/allocates \d+ objects at a stretch/, ruby(<<~RUBY))
      kept = Array.new(600_000) { Object.new }.then { |all| all.each_slice(50).map(&:first).tap { all.clear } } # they keep the pages
      GC.start
      Thread.new { loop { Array.new(400_000) { Object.new }.clear; sleep 0.2 } }
      #{START} rescue puts $!.message
    RUBY
  end

  def test_tracing_for_a_dump_stops_while_the_copy_still_writes
    assert_equal "true\nfalse\n", ruby(<<~RUBY)
      tracing = Heapgraph.const_get(:Tracing)
      Heapgraph.const_get(:Dump).prepend(Module.new { def write_heap; sleep 0.01 until File.exist?("seen"); super; end })
      (client = UNIXSocket.new("\#$$.sock")).gets
      ["trace on until-dump", "dump fork"].each { |command| client.puts command; client.gets }
      p tracing.on?
      %w[heap names].each { |name| File.open(name, "w") { |file| client.send_io(file) } }
      3000.times { sleep 0.01 if tracing.on? }
      p tracing.on?
      File.write("seen", "")
      client.gets
    RUBY
  end

  def test_an_early_collection_does_not_enlarge_the_heap
    assert_equal "true\n", ruby(<<~RUBY)
      kept = Array.new(100_000) { |at| ["row \#{at}"] }
      work = ->(rounds) { rounds.times { Array.new(1000) { Object.new } } }
      work[1000]
      GC.start
      work[1000]
      before = GC.stat(:heap_allocated_pages)
      6.times { |turn| work[2]; Heapgraph.const_get(:Collection).run(full: turn.odd?) }
      work[1000]
      p GC.stat(:heap_allocated_pages) < before * 1.05 || [before, GC.stat(:heap_allocated_pages), kept.size]
    RUBY
  end
end
