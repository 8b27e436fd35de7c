# frozen_string_literal: true

require "helper"

# Watching for peaks changes nothing that the application can see.
class TestPeaks < AgentTest
  HELPERS = <<~RUBY
    def internal(name) Heapgraph.const_get(name) end
    def climb(rows = []) 400.times { yield ? break : rows << ("x" * 500_000); sleep 0.004 }; rows end
    def copy? ; internal(:Children).instance_variable_get(:@copies).any? end
    def tracing? ; internal(:Tracing).on? end
    def connect; UNIXSocket.new("\#$$.sock").tap(&:gets) end
  RUBY

  def watched(code, from_the_start: true)
    ruby(HELPERS + code, env: { "HEAPGRAPH_PEAKS" => from_the_start ? "1" : nil })
  end

  def test_a_thread_that_made_a_peak_is_not_kept
    assert_equal "true\n", watched(<<~RUBY)
      Thread.new { rows = []; climb(rows) { rows.size == 150 } }.join && nil
      sleep 2.5
      3.times { GC.start }
      p ObjectSpace.each_object(String).count { |text| text.bytesize == 500_000 } < 10
    RUBY
  end

  def test_a_first_handler_does_not_hear_of_a_snapshot_that_waits
    assert_equal "", watched(<<~RUBY)
      rows = climb { copy? }
      sleep 0.7
      trap("CHLD") { puts "handled" }
      internal(:PeakWatcher).leave(:from_the_start)
      sleep 0.01 while copy?
      sleep 0.1
    RUBY
  end

  def test_a_new_program_inherits_no_copy
    assert_equal "true\n", watched(<<~RUBY)
      rows = climb { copy? }
      sleep 0.7
      exec("#{RbConfig.ruby}", "--disable-gems", "-e", 'worker = spawn("sleep", "0.5"); p worker == Process.wait')
    RUBY
  end

  def test_a_fork_leaves_the_snapshot_waiting
    assert_equal "true\n", watched(<<~RUBY, from_the_start: false)
      (client = connect).puts "peaks 1 0"
      client.gets
      rows = climb { copy? }
      sleep 0.7
      Process.wait(fork { exit! })
      sleep 0.3
      p copy?
    RUBY
  end

  def test_the_applications_tracing_outlasts_a_sample
    assert_equal "true\ntrue\n", watched(<<~RUBY)
      rows = climb { tracing? }
      p tracing?
      ObjectSpace.trace_object_allocations_start
      climb(more = []) { more.size == 10 }
      sleep 0.8
      p tracing?
    RUBY
  end

  def test_a_client_takes_tracing_over_from_a_sample_and_a_child_does_not
    assert_equal "true\nfalse\ntrue\n", watched(<<~RUBY)
      $stdout.sync = true
      rows = climb { tracing? }
      p tracing?
      Process.wait(fork { p tracing?; exit! })
      (client = connect).puts "trace on while-connected"
      client.gets
      climb(more = []) { more.size == 10 }
      sleep 0.8
      p tracing?
    RUBY
  end
end
