# frozen_string_literal: true

module Heapgraph
  # How much more memory the process and its copies may take. Kubernetes and systemd end all processes of a
  # cgroup together, so passing a limit with a copy would end the application too.
  class MemoryLimit
    MACHINE = "the machine's memory"
    Room = Struct.new(:bytes, :limit, :source, :used) do
      # Whether the limit is worth telling. Every process has the machine's, and it matters only when that is nearly full.
      def binding?
        source != MACHINE || bytes < limit / 5
      end
    end
    # For cgroup v2 and v1: the line of /proc/self/cgroup, the mount point, the limits, the use, and the file cache in memory.stat.
    CGROUPS = [
      [/^0::(.*)/, "/sys/fs/cgroup", %w[memory.max memory.high], "memory.current", ["active_file ", "inactive_file "]],
      [/^\d+:(?:\w+,)*memory(?:,\w+)*:(.*)/, "/sys/fs/cgroup/memory", %w[memory.limit_in_bytes], "memory.usage_in_bytes",
       ["total_active_file ", "total_inactive_file "]]
    ].freeze
    NO_LIMIT = 1 << 60 # how v1 says "max"
    # What the application may need before a copy is gone: a twentieth of the limit, within these bounds.
    RESERVE = ((4 << 20)..(128 << 20)).freeze
    WATCH_SECONDS = 0.02
    HINT = "Raise the limit for a while, or dump earlier in the life of the process."

    # `stated` is a limit that no cgroup shows. It covers this process and its copies.
    def initialize(stated = nil)
      @pid = Process.pid
      @stated = [stated, Sizes.setting("HEAPGRAPH_LIMIT")].compact.min
      @cgroups = Errors.suppress { cgroups } || []
      @earlier_copies = Children.copies
      @shared_with_others = @stated ? [Linux.sizes("/proc/self/status", "VmRSS:").first.to_i - used([]), 0].max : 0
      @peak_factor = nil
    end

    # One more limit, for the process and its copies together: this multiple of the highest RSS that it has had.
    def stay_near_peak(factor)
      @peak_factor = factor
    end

    # For a helper that is no copy, and so is in no figure but a cgroup's.
    def set_aside(bytes, purpose)
      factor, @peak_factor = @peak_factor, nil
      require_memory(bytes, purpose)
      @peak_factor = factor
      @shared_with_others += bytes
    end

    # Under the tightest limit, less the reserve. `copies` are pids. nil where the system tells nothing.
    def room(copies = [])
      rooms = [machine, under_stated(copies), *@cgroups.map { |cgroup| under_cgroup(*cgroup) }].compact
      rooms.each do |room|
        room.used = room.limit - room.bytes
        room.bytes -= (room.limit / 20).clamp(RESERVE)
      end
      [*rooms, near_peak(copies)].compact.min_by(&:bytes)
    end

    def require_memory(bytes, purpose, hint = HINT)
      left = room
      return unless left && left.bytes < bytes

      raise Declined.new("#{purpose} needs about #{Sizes.text(bytes)} of memory, and " \
                         "#{Sizes.text([left.bytes, 0].max)} can be spared #{describe(left)}", hint)
    end

    # Raises if room runs out beside `copy`. Returns the seconds until the next look, so that looking takes a tenth of the time.
    def watch(copy)
      began = Clock.thread_time
      left = room([Process.pid, copy].compact - [@pid])
      raise Declined.new("memory ran short #{describe(left)}, so the forked copy was ended", HINT) if left&.bytes&.negative?

      [WATCH_SECONDS, 10 * (Clock.thread_time - began)].max
    end

    private

    def describe(room)
      "below #{room.source} of #{Sizes.text(room.limit)}"
    end

    def machine
      total, available = Linux.sizes("/proc/meminfo", "MemTotal:", "MemAvailable:")
      Room.new(available, total, MACHINE) if available
    end

    def under_stated(copies)
      Room.new(@stated - @shared_with_others - used(copies), @stated, "the HEAPGRAPH_LIMIT") if @stated
    end

    # A small process gets the few megabytes that any copy needs.
    def near_peak(copies)
      peak = @peak_factor && Linux.sizes("/proc/#{@pid}/status", "VmHWM:").first or return
      limit = [peak * @peak_factor, peak + (2 * Dump::COPY_BYTES) + Memory::FIDDLE_BYTES].max
      Room.new(limit - used(copies), limit, "the bound for a snapshot")
    end

    # Proportional set sizes add up, as each shared page is divided among its users.
    def used(copies)
      ([@pid] | @earlier_copies | copies).sum { |pid| Linux.sizes("/proc/#{pid}/smaps_rollup", "Pss:").first.to_i }
    end

    # The kernel drops file cache before it kills. Files on tmpfs are not in these figures, and count for good.
    def under_cgroup(folder, limit, usage, cache)
      used = number(File.join(folder, usage)) or return
      droppable = Linux.sizes(File.join(folder, "memory.stat"), *cache, unit: 1).compact.sum
      Room.new(limit - used + droppable, limit, "the cgroup's limit")
    end

    # The process's cgroup and those above it. In a container, the mount point itself may be the process's.
    def cgroups
      membership = Linux.read("/proc/self/cgroup").to_s
      CGROUPS.flat_map do |line, mount, limits, *files|
        names = membership[line, 1].to_s.split("/").reject(&:empty?)
        (0..names.size).filter_map do |depth|
          folder = File.join(mount, *names.first(depth))
          limit = limits.filter_map { |name| number(File.join(folder, name)) }.min
          [folder, limit, *files] if limit && limit < NO_LIMIT
        end
      end
    end

    def number(path)
      Integer(Linux.read(path, 32).to_s, exception: false)
    end
  end
  private_constant :MemoryLimit
end
