# frozen_string_literal: true

module Heapgraph
  # A forked copy of the process, which the application and its libraries do not notice.
  module Fork
    # Ignoring these two turns them into errors of a write.
    SIGNALS = Hash.new("SYSTEM_DEFAULT").update("PIPE" => "IGNORE", "XFSZ" => "IGNORE").freeze
    UNTRAPPABLE = %w[EXIT KILL STOP SEGV BUS ILL FPE VTALRM CHLD CLD].freeze
    @is_copy = false

    class << self
      def copy?
        @is_copy
      end

      # Runs the block in a copy that has no open files but `keep`. Returns its pid.
      def start(keep:)
        holding(Thread.list) do
          child = Children.start { bare_fork }
          next child if child&.positive?

          begin
            detach unless copy?
            Errors.suppress { close_all_but(keep) }
            yield
          ensure
            exit!(0)
          end
        end
      end

      # Ends a copy that has not left by itself, with any copies of its own.
      def kill(copy)
        Process.kill(:KILL, Process.getpgid(copy) == copy ? -copy : copy)
      rescue Errno::ESRCH
        nil
      end

      private

      # A fork kills the other threads. As arguments on this stack, they and their thread-locals stay reachable.
      # Ruby moves a long list of arguments into an array, which a dump would show as their holder.
      def holding(threads, &block)
        return yield if threads.empty?

        instance_exec(*(some = threads.pop(100))) do
          some.clear
          holding(threads, &block)
        end
      end

      def detach
        @is_copy = true
        ChildSignal.reset
        (Signal.list.keys - UNTRAPPABLE).each { |name| Errors.suppress { ChildSignal::TRAP.call(name, SIGNALS[name]) } }
        Children.forget
        Process.setpgid(0, 0) # or a Ctrl-C would end it before the application has decided
        Process.setproctitle("heapgraph: copy of #{Process.ppid}")
        Errors.suppress { fail_alone }
      end

      # A copy that crashes leaves no core file and no report in the application's log.
      # Where Linux ends single processes for lack of memory, it takes the copy first.
      def fail_alone
        Process.setrlimit(:CORE, 0)
        IO.for_fd(2, "w", autoclose: false).reopen(File::NULL, "w") unless Errors::DEBUG
        File.write("/proc/self/oom_score_adj", "1000")
      end

      # The copy must not keep open a connection, pipe or lock that the application closes.
      # It closes descriptors by number, because closing the application's IO objects would flush their buffers twice.
      def close_all_but(kept)
        (Dir.children("/dev/fd").map(&:to_i) - [0, 1, 2] - kept.map(&:fileno)).each do |number|
          IO.for_fd(number).close
        rescue SystemCallError, ArgumentError # the listing's own descriptor, or one that Ruby reserves
          next
        end
      end

      # Skips the fork hooks of libraries, which would reconnect, start threads or drop what is to be dumped.
      def bare_fork
        method = Process.method(Process.respond_to?(:_fork) ? :_fork : :fork)
        method = method.super_method while method.source_location && method.super_method
        method.call
      end
    end
  end
  private_constant :Fork
end
