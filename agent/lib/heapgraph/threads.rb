# frozen_string_literal: true

module Heapgraph
  # The agent's threads, which the application neither sees nor waits for.
  module Threads
    module Unlisted
      def list
        super.delete_if { |thread| thread.thread_variable?(:heapgraph) }
      end
    end

    # For code that finds threads in ObjectSpace. A singleton method would do, but Ruby's call caches would keep the dead thread.
    class Unjoinable < Thread
      def join(*)
        self
      end
    end

    LIST = Thread.method(:list)
    JOIN = Thread.instance_method(:join)
    CLEAN_UP_SECONDS = 1

    def self.own
      LIST.call.keep_if { |thread| thread.thread_variable?(:heapgraph) }
    end

    def self.of_application
      LIST.call.delete_if { |thread| thread.thread_variable?(:heapgraph) }
    end

    # Linux's id of a thread. Before Ruby 3.1 only the thread itself can ask for it.
    def self.id_of(thread)
      return thread.native_thread_id if thread.respond_to?(:native_thread_id)

      thread == Thread.main ? Process.pid : thread.thread_variable_get(:heapgraph_thread_id)
    end

    def self.note_id
      Thread.current.thread_variable_set(:heapgraph_thread_id, Linux.thread_id) unless id_of(Thread.current)
    end

    # Runs the block on a thread of the agent's, and gives its value or raises its error.
    def self.aside
      return yield if Thread.current.thread_variable?(:heapgraph) # while Ruby exits, no thread can be started

      error = nil
      value = start do
        yield
      rescue StandardError, ScriptError => e
        error = e
      end.value
      error ? raise(error) : value
    end

    # Runs the block on a thread of the agent's, which is ended if it takes longer.
    def self.within(seconds, &work)
      finish(start(&work), seconds)
    end

    def self.finish(thread, seconds)
      JOIN.bind_call(thread, [seconds, 0].max) || JOIN.bind_call(thread.kill, CLEAN_UP_SECONDS)
    end

    def self.hide
      Thread.singleton_class.prepend(Unlisted)
      ThreadGroup.prepend(Unlisted)
    end

    def self.start(&work)
      thread = Unjoinable.new do
        # A thread inherits deferred interrupts, and an unkillable thread keeps the process from exiting.
        Thread.handle_interrupt(Object => :immediate, &work)
      rescue Exception => e # with Thread.abort_on_exception, it would end the application
        Errors.log(e)
      end
      adopt(thread)
    end

    def self.adopt(thread)
      thread.name = "heapgraph"
      thread.thread_variable_set(:heapgraph, true)
      thread.define_singleton_method(:join) { |*| self } unless Unjoinable === thread
      thread
    end
  end
  private_constant :Threads
end
