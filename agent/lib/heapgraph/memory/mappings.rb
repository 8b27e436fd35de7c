# frozen_string_literal: true

module Heapgraph
  # Sorts the process's anonymous resident memory by the kind of mapping that it lies in. Linux only.
  module Mappings
    ENTRY = /^(\h+)-(\h+) (\S{4}) \S+ \S+ \d+ *(.*)\n(?:.*\n)*?Anonymous: +(\d+) kB\n(?:.*\n)*?VmFlags:(.*)/.freeze
    # Beyond the main one, each of glibc's arenas is made of heaps of this size and alignment.
    ARENA_HEAP = 64 << 20
    # A stack has a guard of a few pages below it. These bounds tell that from other neighbours of a gap.
    MAX_GUARD_SIZE = 64 << 10
    MAX_STACK_SIZE = 16 << 20

    def self.resident_bytes
      totals = { library_data_bytes: 0, stack_bytes: 0, jit_code_bytes: 0, arenas: 0 }
      guard_end = nil
      (text = File.binread("/proc/self/smaps")).scan(ENTRY) do |from, to, access, name, kilobytes, flags|
        range = from.hex...to.hex
        kind = kind_of(range, access, name, flags, range.begin == guard_end)
        totals[kind] += kilobytes.to_i << 10 if kind
        guard_end = access == "---p" && range.size <= MAX_GUARD_SIZE ? range.end : nil
      end
      totals
    ensure
      text&.clear
    end

    # nil for the rest: Ruby's heap pages, malloc's large blocks, and whatever a library maps for itself.
    def self.kind_of(range, access, name, flags, is_guarded)
      return :library_data_bytes if name.start_with?("/")
      return :jit_code_bytes if access.include?("x")
      return :arenas if name == "[heap]" || ((range.begin % ARENA_HEAP).zero? && flags.include?(" nr"))

      :stack_bytes if name == "[stack]" || (is_guarded && range.size <= MAX_STACK_SIZE)
    end
  end
  private_constant :Mappings
end
