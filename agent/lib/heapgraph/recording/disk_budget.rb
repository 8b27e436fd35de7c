# frozen_string_literal: true

module Heapgraph
  # Keeps a recording within its size and the disk's free space, by deleting what says least.
  # It reads many files, and beside a busy thread each would wait for Ruby's lock. So only a copy of the process uses it.
  class DiskBudget
    MAX_PROCESSES = 1000
    MAX_SERIES = 8
    MAX_PEAK_DUMPS = 4
    DUMPS_FOR_A_VERDICT = 3
    # Dumps leave the rest to the time lines of processes that start meanwhile.
    DUMPS_SHARE = 7 / 8.0
    TIMELINES_SHARE = 1 / 4.0 # up to which those of ended processes never give way to a dump
    # On tmpfs a file takes memory for good, so the recording gets this share of the memory limit at most.
    SHARE_OF_MEMORY = 1 / 50.0
    # For this long, the dumps of the latest death do not give way to new ones: a week at the usual pace.
    EVIDENCE_PACES = 60_480

    def initialize(settings)
      @settings = settings
      @timeline_bytes = (Timeline.max_bytes(settings.max_bytes) * 4 / 3) + (2 * ProcessFolder::BLOCK_BYTES) # with its thinned copy
      @processes = ProcessFolder.all_in(settings.folder)
      @running, @ended = @processes.partition { |process| process.running?(settings.pace) }
      File.open(settings.folder) do |folder|
        @disk_bytes = DiskSpace.spare(folder)
        memory = MemoryLimit.new.room&.limit if Linux.in_memory?(folder)
        @max_bytes = [settings.max_bytes, memory && (memory * SHARE_OF_MEMORY)].compact.min
      end
    end

    def make_room_for_timeline
      make_room(@timeline_bytes, @max_bytes, "a time line", surplus: surplus_processes, spare: middles + ended_dumps + ended_processes)
    end

    # Returns how many bytes the dump may take.
    def make_room_for_dump(bytes, folder)
      own = @processes.find { |process| process.path == folder.b }
      surplus = [*@ended, *own].uniq.map(&:parts) + (own ? middle_of(own.series, MAX_SERIES - 1) + own.peak_dumps[0...(1 - MAX_PEAK_DUMPS)] : [])
      spare = middles + ended_dumps + (own ? middle_of(own.series, DUMPS_FOR_A_VERDICT - 1) : [])
      make_room(bytes, @max_bytes * DUMPS_SHARE, "a dump", surplus: surplus, spare: spare + oldest_timelines)
    end

    private

    # `surplus` goes in any case. Of `spare`, as much goes as it takes, and nothing if all of it would not be enough.
    def make_room(wanted, max_bytes, purpose, surplus:, spare:)
      used = @processes.sum(&:bytes) + @running.sum { |process| [@timeline_bytes - process.rest.bytes, 0].max }
      room = [max_bytes - used, @disk_bytes].compact.min + surplus.sum(&:bytes)
      surplus.each(&:delete)
      doomed = (spare - surplus).uniq.take_while { |files| room < wanted && (room += files.bytes) }
      return doomed.each(&:delete).then { room.to_i } if room >= wanted

      bound = @disk_bytes && @disk_bytes < max_bytes - used ? "the free space of its disk" : "its size of #{Sizes.text(@max_bytes)}"
      raise Declined.new("#{purpose} takes about #{Sizes.text([wanted, 1e6].max)}, and the recording has no room for that within #{bound}",
                         "Raise HEAPGRAPH_RECORD_SIZE, or choose a folder on a disk with more room.")
    end

    def middles
      @processes.flat_map { |process| middle_of(process.series, DUMPS_FOR_A_VERDICT).each_with_index.to_a }.sort_by(&:last).map(&:first)
    end

    # The dumps to delete until `count` are left, each time where the series is densest.
    # A long series keeps its last three, which show a leak that began late.
    def middle_of(series, count)
      left = series.dup
      Array.new([series.size - count, 0].max) do
        latest = left.size > DUMPS_FOR_A_VERDICT + 2 ? DUMPS_FOR_A_VERDICT : 1
        left.delete_at((1...(left.size - latest)).min_by { |at| left[at + 1].time.to_f - left[at - 1].time.to_f })
      end
    end

    # Those that exited come first, and the oldest first among both kinds.
    def expendable
      @expendable ||= begin
        exited, died = @ended.partition(&:exited?)
        recent = died.select { |process| Clock.epoch - process.last_time < EVIDENCE_PACES * @settings.pace }.sort_by(&:last_time)
        evidence = [recent.select { |process| process.series.size >= DUMPS_FOR_A_VERDICT }, recent.select { |process| process.peak_dumps.any? }]
        exited + (died - evidence.map(&:last))
      end
    end

    def ended_dumps
      expendable.flat_map { |process| [process.parts, *process.series, *process.peak_dumps] }
    end

    def ended_processes
      expendable.map(&:rest)
    end

    # The time lines count the deaths, and all of them together say more than one more dump.
    def oldest_timelines
      excess = @ended.sum { |process| process.rest.bytes } - (@max_bytes * TIMELINES_SHARE)
      ended_processes.take_while { |files| excess.positive? && (excess -= files.bytes) }
    end

    # Short jobs may each be a process.
    def surplus_processes
      brief, dumped = expendable.partition { |process| process.series.empty? && process.peak_dumps.empty? }
      (brief + dumped).first([@processes.size + 1 - MAX_PROCESSES, 0].max).flat_map do |process|
        [process.parts, *process.series, *process.peak_dumps, process.rest]
      end
    end
  end
  private_constant :DiskBudget
end
