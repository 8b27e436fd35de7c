# frozen_string_literal: true

module Heapgraph
  # Up to 3.2, Ruby reserves an area for the contents of young arrays. Only what it has used is resident.
  module TransientHeap
    BYTES = RUBY_VERSION < "3.3" ? 32 << 20 : 0
    # Ruby 3.1 maps it itself, and the others take it from malloc.
    MAPPED_BYTES = RUBY_VERSION.start_with?("3.1.") ? BYTES : 0
    BLOCK_BYTES = 32 << 10
    MAX_ARRAY_LENGTH = 250 # Ruby takes longer arrays from malloc
    ARRAYS_PER_HALF_BLOCK = 8
    BLOCKS_AT_ONCE = 32
    TRANSIENT_FLAG = 1 << 25
    MADV_DONTNEED = 4

    class << self
      # Fills the area, and sees how much of it was not resident before. Filled blocks go back to the system as it goes.
      # Only for a copy that has Fiddle, and whose collector is off. Ruby stops using the area when a Ractor starts.
      def resident_bytes
        return if BYTES.zero? || Ractors.ever_started?

        absent = 0
        in_use = [fill_half_a_block] # these blocks hold live arrays, or the area's next free place
        until in_use.last.nil?
          before = resident_apart_from_heap_pages
          blocks = Array.new(2 * BLOCKS_AT_ONCE) { fill_half_a_block }
          absent += resident_apart_from_heap_pages - before
          in_use << blocks.last
          (blocks.compact.uniq - in_use).each { |block| Malloc.call("madvise", block, BLOCK_BYTES, MADV_DONTNEED) }
        end
        (BYTES - absent).clamp(0, BYTES)
      end

      private

      # Returns the block's address, or nil once the area is full.
      def fill_half_a_block
        array = nil
        ARRAYS_PER_HALF_BLOCK.times { array = Array.new(MAX_ARRAY_LENGTH) }
        flags, *, contents = Fiddle::Pointer.new(Fiddle.dlwrap(array))[0, 5 * 0.size].unpack("J5")
        contents & -BLOCK_BYTES if flags.anybits?(TRANSIENT_FLAG)
      end

      def resident_apart_from_heap_pages
        Memory.resident.values_at(:anonymous_bytes, :heap_page_bytes).inject(:-)
      end
    end
  end
  private_constant :TransientHeap
end
