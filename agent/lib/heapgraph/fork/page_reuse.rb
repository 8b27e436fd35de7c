# frozen_string_literal: true

module Heapgraph
  # While a copy lives, each page that the application writes to is doubled, and new objects spread over all free slots
  # before the next collection. An early minor collection makes them take the same few pages again.
  class PageReuse
    OBJECT_BYTES = 100 # a slot and its contents
    SHARE_OF_RSS = 1 / 16.0
    MIN_BYTES = 2_000_000
    CHECK_SECONDS = 0.01
    RESERVING_ROUNDS = 3 # each collection may find more pages empty

    # The empty pages that a collection needs are taken before the fork, while writing to them costs nothing.
    def initialize(rss_bytes)
      @max_bytes = [rss_bytes * SHARE_OF_RSS, MIN_BYTES].max
      @gc_count = nil
      @reserve = []
      RESERVING_ROUNDS.times { collect if Collection.too_early? }
    end

    # Returns the seconds until it should be called again.
    def call(_copy)
      allocated = GC.stat(:total_allocated_objects)
      @first = allocated if @gc_count != GC.count
      bytes = [(allocated - @first) * OBJECT_BYTES, GC.stat(:malloc_increase_bytes)].max
      if bytes > @max_bytes
        collect
        @first = allocated
      end
      @gc_count = GC.count
      CHECK_SECONDS
    end

    def close
      @reserve.clear
    end

    private

    def collect
      Collection.run(full: false, reserve: @reserve)
    end
  end
  private_constant :PageReuse
end
