# frozen_string_literal: true

require "helper"

# The application never meets a child or a signal of the agent's.
class TestChildren < AgentTest
  DUMP = 'Thread.new { Heapgraph.dump("1.json") }'

  def test_a_handler_sees_only_the_applications_children
    assert_equal "true\n", ruby(<<~RUBY)
      reaped = []
      trap("CHLD") { reaped << Process.wait }
      dump = #{DUMP}
      children = []
      until dump.join(0.05)
        children << fork { exit! }
        sleep 0.01 until reaped.size == children.size
      end
      sleep 0.2
      p reaped == children
    RUBY
  end

  def test_a_handler_runs_neither_in_a_copy_nor_for_one_that_is_killed
    assert_equal "the forked copy died, perhaps for lack of memory\n", ruby(<<~RUBY)
      trap("CHLD") { puts "handled" }
      Heapgraph.dump("1.json")
      Heapgraph.const_get(:Dump).prepend(Module.new { def begin_sidecar; Process.kill(:KILL, $$); end })
      Heapgraph.dump("1.json") rescue puts $!.message
      sleep 0.2
    RUBY
  end

  def test_a_handler_that_is_set_during_a_dump_stays_and_sees_no_copy
    assert_equal "true\n", ruby(<<~RUBY)
      trap("CHLD") { puts "first" }
      Heapgraph.const_get(:Dump).prepend(Module.new { def begin_sidecar; File.write("began", ""); sleep 0.3; super; end })
      dump = #{DUMP}
      sleep 0.01 until File.exist?("began")
      trap("CHLD", second = proc { puts "second" })
      dump.join
      sleep 0.2
      p trap("CHLD", "DEFAULT").equal?(second)
    RUBY
  end

  def test_an_ignored_signal_stays_ignored
    assert_equal "Errno::ECHILD\n", ruby(<<~RUBY)
      trap("CHLD", "IGNORE")
      Heapgraph.dump("1.json")
      child = fork { exit! }
      sleep 0.01 while (Process.kill(0, child) rescue nil)
      Process.wait(child) rescue p $!.class
    RUBY
  end

  def test_waits_for_any_child_return_only_the_applications
    waits = ["Process.wait", "Process.wait2(-1).first", "Process.waitall.map(&:first).inject(:+)", "include(Process) && wait"]
    waits << "Process::Status.wait.pid" if RUBY_VERSION >= "3"
    assert_equal "true\n" * waits.size, ruby(waits.map { |wait| <<~RUBY }.join)
      worker = fork { sleep }
      Thread.new { #{DUMP}.join; Process.kill(:KILL, worker) }
      p((#{wait}) == worker)
    RUBY
  end

  def test_without_children_a_wait_fails_as_usual_and_the_last_status_stays
    skip "only Linux lists children" unless internal(:Linux).children
    assert_equal "[Errno::ECHILD]\n7\n", ruby(<<~RUBY)
      dump = #{DUMP}
      results = []
      results |= [(Process.wait(-1, Process::WNOHANG) rescue $!.class)] until dump.join(0.005)
      p results
      system("exit 7")
      Heapgraph.dump("2.json")
      p $?.exitstatus
    RUBY
  end

  def test_beside_a_wait_from_before_the_agent_a_fork_is_declined
    assert_match(/would reap a forked copy/, ruby(<<~RUBY, env: { "HEAPGRAPH_LISTEN" => "0" }))
      worker = fork { sleep }
      Thread.new { Process.wait }.then { |waiter| Thread.pass until waiter.stop? }
      Heapgraph.dump("1.json") rescue puts $!.message
      Process.kill(:KILL, worker)
    RUBY
  end
end
