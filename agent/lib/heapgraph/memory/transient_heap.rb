# frozen_string_literal: true

module Heapgraph
  # Up to 3.2, Ruby reserves a block for the contents of young arrays. Only what it has used is resident.
  module TransientHeap
    BYTES = RUBY_VERSION < "3.3" ? 32 << 20 : 0
    # Ruby 3.1 maps it itself, and the others take it from malloc.
    MAPPED_BYTES = RUBY_VERSION.start_with?("3.1.") ? BYTES : 0
    LONGEST_ARRAY = 250 # Ruby takes longer ones from malloc

    # Fills the block, and sees how much of it was not resident before. Only for a copy whose collector is off.
    # Ruby stops using the block when a Ractor starts.
    def self.resident_bytes
      return if BYTES.zero? || Ractors.ever_started?

      before = resident_apart_from_heap_pages
      # Arrays come from malloc once the block is full.
      full = GC.stat(:malloc_increase_bytes) + 16 * 8 * LONGEST_ARRAY
      (BYTES / 8 / LONGEST_ARRAY).times do
        Array.new(LONGEST_ARRAY)
        break if GC.stat(:malloc_increase_bytes) > full
      end
      (BYTES - resident_apart_from_heap_pages + before).clamp(0, BYTES)
    end

    def self.resident_apart_from_heap_pages
      Memory.resident.values_at(:anonymous_bytes, :heap_page_bytes).inject(:-)
    end
  end
  private_constant :TransientHeap
end
