# frozen_string_literal: true

module Heapgraph
  # What only Linux tells. Elsewhere each answer is nil.
  module Linux
    SYSTEM_CALLS = {
      "x86_64-linux" => { rt_sigaction: 13, fstatfs: 138 }, "aarch64-linux" => { rt_sigaction: 134, fstatfs: 44 }
    }.fetch(RUBY_PLATFORM[/\A\w+-linux/], {}).freeze
    LARGEST_FILE = 8192

    class << self
      # The sizes on the lines of `path` that begin with `names`. A copy never collects, so this leaves little garbage.
      def sizes(path, *names, unit: 1024)
        text = File.binread(path, LARGEST_FILE).prepend("\n")
        names.map { |name| (at = text.index("\n#{name}")) && (text.byteslice(at + name.size + 1, 24).to_i * unit) }
      rescue SystemCallError
        []
      ensure
        text&.clear
      end

      # The fields of /proc/PID/stat from the state on.
      def stat(pid)
        File.binread("/proc/#{pid}/stat", LARGEST_FILE).rpartition(") ").last.split(" ")
      rescue SystemCallError
        nil
      end

      def children
        return unless File.exist?("/proc/self/task/#{Process.pid}/children")

        Dir.children("/proc/self/task").flat_map do |thread|
          File.binread("/proc/self/task/#{thread}/children").split(" ").map(&:to_i)
        rescue Errno::ENOENT, Errno::ESRCH # the thread has ended
          []
        end
      end

      # The address of the C function that handles a signal; 0 for the default, and 1 if the signal is ignored.
      def signal_handler(name)
        filled(32) { |action| call(:rt_sigaction, Signal.list.fetch(name), 0, action, 8) }&.first
      end

      # The free and the total bytes of the disk that `file` lies on.
      def disk_space(file)
        _, block, total, _, free = filled(120) { |statfs| call(:fstatfs, file.fileno, statfs) }
        [free * block, total * block] if total&.positive?
      end

      private

      # `syscall` refuses a buffer with a NUL in it.
      def filled(bytes)
        buffer = " ".b * bytes
        yield(buffer) && buffer.unpack("Q*")
      end

      def call(name, *arguments)
        return unless SYSTEM_CALLS.key?(name)

        Errors.without_warnings { syscall(SYSTEM_CALLS[name], *arguments) }
      rescue SystemCallError, NotImplementedError => e
        Errors.log(e)
      end
    end
  end
  private_constant :Linux
end
