# frozen_string_literal: true

module Heapgraph
  # What only Linux tells. Elsewhere each answer is nil.
  #
  # Ruby's own file reading gives up Ruby's lock three times, and beside a busy thread each costs a tenth of a second.
  # `syscall` keeps the lock, and these files never block.
  module Linux
    SYSTEM_CALLS = {
      "x86_64-linux" => { openat: 257, read: 0, write: 1, close: 3, fstatfs: 138, getrusage: 98, gettid: 186 },
      "aarch64-linux" => { openat: 56, read: 63, write: 64, close: 57, fstatfs: 44, getrusage: 165, gettid: 178 }
    }[RUBY_PLATFORM[/\A\w+-linux(?=\z|-gnu\z|-musl\z)/]]&.freeze
    SYSCALL = Kernel.method(:syscall)
    AT_FDCWD = -100
    O_CLOEXEC = 0x80000
    RUSAGE_THREAD = 1
    MAX_FILE_SIZE = 8192
    EMBEDDED_BYTES = 23 # a String up to this size takes nothing from malloc
    MEMORY_FILE_SYSTEMS = [0x01021994, 0x858458f6].freeze # tmpfs and ramfs
    UNINTERRUPTED = { Object => :never }.freeze

    class << self
      # The start of a file in /proc or /sys, or nil.
      def read(path, bytes = MAX_FILE_SIZE)
        with_text(path, bytes) { |text, size| text.byteslice(0, size) }
      end

      # Writes `text`, which has no NUL, and lets no other thread run. Returns how many bytes were written.
      def write(file, text)
        SYSTEM_CALLS ? call(:write, file.fileno, +text, text.bytesize) : file.syswrite(text)
      end

      # The sizes on the lines of `path` that begin with `names`.
      def sizes(path, *names, unit: 1024)
        with_text(path, MAX_FILE_SIZE) do |text, _|
          names.map do |name|
            at = text.start_with?(name) ? 0 : text.index("\n#{name}")&.succ
            at && (text.byteslice(at + name.size, EMBEDDED_BYTES).to_i * unit)
          end
        end || []
      end

      # The first 14 fields of /proc/PID/stat, from the state on.
      def stat(pid)
        read("/proc/#{pid}/stat", 256)&.rpartition(") ")&.last&.split(" ", 15)
      end

      # The page faults of one of this process's threads.
      def faults(thread_id)
        stat("self/task/#{thread_id}")&.[](7)&.to_i
      end

      # The page faults of the current thread, and the highest RSS that the process has had.
      def faults_and_peak
        return unless SYSTEM_CALLS

        call(:getrusage, RUSAGE_THREAD, usage = buffer(144))
        peak, faults = usage.unpack("@32Q@64Q")
        [faults, peak << 10]
      end

      def thread_id
        call(:gettid) if SYSTEM_CALLS
      end

      def page_bytes
        @page_bytes ||= sizes("/proc/self/smaps", "KernelPageSize:").first || 4096
      end

      def children
        return unless File.exist?("/proc/self/task/#{Process.pid}/children")

        Dir.children("/proc/self/task").flat_map { |thread| read("/proc/self/task/#{thread}/children").to_s.split(" ").map(&:to_i) }
      end

      # The free and the total bytes of the disk that `file` lies on.
      def disk_space(file)
        _, block, total, _, free = file_system(file)
        [free * block, total * block] if total&.positive?
      end

      def in_memory?(file)
        MEMORY_FILE_SYSTEMS.include?(file_system(file)&.first)
      end

      private

      # Yields a buffer and how much of it was read. The buffer is freed at once: a copy never collects, and an idle process rarely.
      def with_text(path, bytes)
        return File.binread(path, bytes).to_s.then { |whole| yield whole, whole.bytesize } unless SYSTEM_CALLS

        Thread.handle_interrupt(UNINTERRUPTED) do
          number = call(:openat, AT_FDCWD, +path, O_CLOEXEC)
          text = buffer(bytes)
          yield text, call(:read, number, text, bytes)
        ensure
          call(:close, number) if number
          text&.clear
        end
      rescue SystemCallError
        nil
      end

      def file_system(file)
        return unless SYSTEM_CALLS

        call(:fstatfs, file.fileno, statfs = buffer(120))
        statfs.unpack("Q*")
      rescue SystemCallError => e
        Errors.log(e)
      end

      # `syscall` refuses a buffer with a NUL in it.
      def buffer(bytes)
        " ".b * bytes
      end

      def call(name, *arguments)
        Errors.without_warnings { SYSCALL.call(SYSTEM_CALLS.fetch(name), *arguments) }
      end
    end
  end
  private_constant :Linux
end
