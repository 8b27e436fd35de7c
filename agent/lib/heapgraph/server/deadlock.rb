# frozen_string_literal: true

module Heapgraph
  # Ruby reports a deadlock only when every thread sleeps for ever, and the agent's wait on sockets.
  # So when the application's threads seem stuck, the agent's stop too, and Ruby itself judges.
  module Deadlock
    INSPECT = Thread.instance_method(:inspect)
    CONFIRM_SECONDS = 0.1 # a thread that has just been handed a Mutex still looks stuck
    @stopped = []

    class << self
      # Each of the agent's threads calls this between its waits.
      def step_aside
        return wake unless stuck?

        sleep CONFIRM_SECONDS
        return unless stuck?

        @stopped << Thread.current
        wake_after_next_gc
        Thread.stop
      end

      private

      def stuck?
        return false if Thread.main.status != "sleep" || Ractors.running?
        return false if Thread.respond_to?(:ignore_deadlock) && Thread.ignore_deadlock

        Work.apart(at_most: 100) { Threads.of_application.all? { |thread| INSPECT.bind_call(thread).end_with?(" sleep_forever>") } }
      end

      # For an application that rescues the error and goes on. A stale slot on a stack may keep one object alive, so there are several.
      def wake_after_next_gc
        4.times { ObjectSpace.define_finalizer(Object.new, method(:wake)) }
      end

      def wake(_object_id = nil)
        @stopped.shift.then { |thread| thread.wakeup if thread.alive? } until @stopped.empty?
      end
    end
  end
  private_constant :Deadlock
end
