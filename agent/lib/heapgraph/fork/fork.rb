# frozen_string_literal: true

module Heapgraph
  # A forked copy of the process, which the application and its libraries do not notice.
  module Fork
    class << self
      # Runs the block in a copy that has no open files but `keep`. Returns its pid.
      def start(keep:)
        # A fork kills the other threads. As arguments on this stack, they and their thread-locals stay reachable.
        instance_exec(*(threads = Thread.list)) do
          threads.clear # otherwise a dump would show this array as their holder
          child = bare_fork
          next child unless child.nil? || child.zero?

          begin
            Process.setpgid(0, 0) # or a Ctrl-C would run the application's signal handlers twice
            Errors.suppress { fail_alone }
            Errors.suppress { close_all_but(keep) }
            yield
          ensure
            exit!(0)
          end
        end
      end

      private

      # A copy that crashes leaves no core file and no report in the application's log.
      # If memory runs out, Linux ends the copy first.
      def fail_alone
        Process.setrlimit(:CORE, 0)
        IO.for_fd(2, "w", autoclose: false).reopen(File::NULL, "w")
        File.write("/proc/self/oom_score_adj", "1000")
      end

      # The copy must not keep open a connection, pipe or lock that the application closes.
      # It closes descriptors by number, because closing the application's IO objects would flush their buffers twice.
      def close_all_but(kept)
        (Dir.children("/dev/fd").map(&:to_i) - [0, 1, 2] - kept.map(&:fileno)).each do |number|
          Errors.suppress { IO.for_fd(number).close }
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
