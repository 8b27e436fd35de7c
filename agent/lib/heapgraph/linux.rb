# frozen_string_literal: true

module Heapgraph
  # What only Linux tells. Elsewhere each answer is nil.
  module Linux
    FSTATFS = { "x86_64-linux" => 138, "aarch64-linux" => 44 }[RUBY_PLATFORM[/\A\w+-linux/]]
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

      # The free and the total bytes of the disk that `file` lies on.
      def disk_space(file)
        return unless FSTATFS

        statfs = " ".b * 120 # `syscall` refuses a buffer with a NUL in it
        Errors.without_warnings { syscall(FSTATFS, file.fileno, statfs) }
        _, block, total, _, free = statfs.unpack("Q*")
        [free * block, total * block] if total.positive?
      rescue SystemCallError, NotImplementedError => e
        Errors.log(e)
      end
    end
  end
  private_constant :Linux
end
