# frozen_string_literal: true

module Heapgraph
  # Walks of the live heap. Before Ruby 3.1, each_object ends early, in silence, if a collection releases pages meanwhile.
  # Such a walk is repeated, since a collector that was turned off for it would let the application swell.
  module Heap
    MAY_END_EARLY = RUBY_VERSION < "3.1"
    MAX_WALKS = 10

    # The block walks the heap, and may be called again. Returns its value for a walk that was whole.
    def self.whole
      return yield unless MAY_END_EARLY

      MAX_WALKS.times do
        released = GC.stat(:total_freed_pages)
        result = yield
        return result if GC.stat(:total_freed_pages) == released
      end
      raise Error, "the heap kept shrinking while it was searched; try again"
    end

    def self.all(type)
      whole { ObjectSpace.each_object(type).to_a }
    end
  end
  private_constant :Heap
end
