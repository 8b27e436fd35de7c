# frozen_string_literal: true

module Heapgraph
  # Keeps the agent's forked copies out of the application's waits. A supervisor that waits for any child
  # would otherwise reap a copy, and take it for a worker that has died.
  module Children
    WAIT = Process.method(:wait)
    WAITS = %w[wait waitpid wait2 waitpid2 waitall].freeze
    ONE = "Children.wait_past_copies(arguments) { |passed| ORIGINAL(*passed) }"
    ALL = "Children.wait_for_all"
    TRAP = "ORIGINAL(*arguments, &block).tap { Children.trapped(arguments.first) }"
    EXEC = "Children.end_copies; Recording.leaving { ORIGINAL(*arguments) }"
    @copies = []
    @starters = []
    @early_waiters = nil

    class << self
      # Threads that wait already have not passed the hooks, so they are remembered.
      def hook
        return if @early_waiters

        [Process.singleton_class, Process].product(WAITS) { |owner, name| Hooks.wrap(owner, name, name == "waitall" ? ALL : ONE) }
        Hooks.wrap(Process::Status.singleton_class, "wait", ONE) if Process::Status.respond_to?(:wait)
        [Kernel, Kernel.singleton_class, Signal.singleton_class].each { |owner| Hooks.wrap(owner, "trap", TRAP) }
        [Kernel, Kernel.singleton_class, Process.singleton_class].each { |owner| Hooks.wrap(owner, "exec", EXEC) }
        @early_waiters = Thread.list.select { |thread| waits_past_hooks?(thread) }
      end

      # The block forks. Returns its value.
      def start
        hook
        if @early_waiters.keep_if { |thread| waits_past_hooks?(thread) }.any? && others != []
          raise Declined.new("a thread has been waiting for a child since before the agent was loaded, and would reap a forked copy",
                             "Load the agent when the process starts, or dump with --in-process.")
        end
        @copies.keep_if { |copy| Errors.suppress { Process.kill(0, copy) } } # ignored children are never returned
        registering { yield.tap { |pid| @copies << pid if pid&.positive? } }
      end

      # A copy stays known until a wait has returned it, whichever wait that is.
      def reap(copy, flags = 0)
        return true unless @copies.include?(copy)

        Threads.aside { @copies.delete(copy) if WAIT.call(copy, flags) } ? true : false
      rescue Errno::ECHILD # the application ignores SIGCHLD, or its wait is about to return the copy
        true
      end

      def ended?(copy)
        reap(copy, Process::WNOHANG)
      end

      # The application's own children; nil where the system does not tell.
      def others
        Linux.children&.-(@copies)
      end

      def copies
        @copies.dup
      end

      def forget
        @copies = []
        @starters = []
      end

      def trapped(signal)
        Errors.suppress { ChildSignal.trapped(signal, @copies.dup) } if Ractors.main?
      end

      # After an `exec` they would be children of the new program.
      def end_copies
        return unless Ractors.main?

        Errors.suppress { @copies.reject { |copy| ended?(copy) }.each { |copy| Fork.kill(copy) }.each { |copy| reap(copy) } }
      end

      # Runs one of Ruby's waits, again if it has returned a copy.
      def wait_past_copies(arguments)
        return yield(arguments) unless Ractors.main? && (arguments.empty? || (Integer === arguments[0] && arguments[0] <= 0))

        while true # `loop` would swallow a StopIteration that is raised into the thread
          # The process is no child of its own, so Ruby answers as it does when there is none.
          result = yield(@copies.any? && others == [] ? [Process.pid, *arguments.drop(1)] : arguments)
          pid = Process::Status === result ? result.pid : Array(result).first
          Thread.pass until (@starters - [Thread.current]).empty? # a trap may wait on the thread that is forking
          return result unless @copies.delete(pid)
        end
      end

      def wait_for_all
        ended = []
        ended << Process.wait2 while true
      rescue Errno::ECHILD
        ended
      end

      private

      def registering
        @starters << Thread.current
        yield
      ensure
        @starters.delete(Thread.current)
      end

      def waits_past_hooks?(thread)
        inner, outer = thread.backtrace_locations(0, 2)
        WAITS.include?(inner&.base_label) && !Core.own_file?(outer&.path)
      end
    end
  end
  private_constant :Children
end
