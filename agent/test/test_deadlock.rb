# frozen_string_literal: true

require "helper"

class TestDeadlock < AgentTest
  def test_ruby_reports_a_deadlock_and_the_agent_is_back_if_the_application_goes_on
    assert_equal "No live threads left. Deadlock?\ntrue\n", ruby(<<~RUBY)
      begin
        Thread.new { Queue.new.pop }.join
      rescue Exception => e
        puts e.message.lines.first
      end
      GC.start
      p UNIXSocket.new("\#{$$}.sock").gets.include?("protocol")
    RUBY
  end
end
