# frozen_string_literal: true

module Heapgraph
  # Room for the files that the agent opens itself. The application may log to the same disk.
  module DiskSpace
    # What stays free: a tenth of the disk, but no more than this.
    MAX_RESERVE_BYTES = 1 << 30
    NAMES_SHARE = 0.2 # of a dump and its names together, at most

    # The bytes that may be written to the disk of `file`; nil where the system does not tell.
    def self.spare(file)
      free, total = Linux.disk_space(file)
      [free - [total / 10, MAX_RESERVE_BYTES].min, 0].max if free
    end

    # The most bytes that a dump in `file` may take.
    def self.for_dump(file)
      bytes = spare(file) or return
      needed = GC.stat(:heap_marked_slots) * Dump::TEXT_BYTES_PER_OBJECT
      return (bytes * (1 - NAMES_SHARE)).to_i if needed <= bytes

      raise Declined.new("a dump takes about #{Sizes.text(needed)}, and its disk can spare #{Sizes.text(bytes)}",
                         "Free some space, or choose a folder on another disk.")
    end
  end
  private_constant :DiskSpace
end
