# frozen_string_literal: true

module Heapgraph
  # While a copy lives, each page that the application writes to is doubled, and new objects spread over all free slots
  # before the next collection. An early minor collection makes them take the same few pages again.
  # From Ruby 3.4 it must wait until the application has used some of the empty pages, if there are any.
  class PageReuse
    OBJECT_BYTES = 100 # a slot and its contents
    SHARE_OF_RSS = 1 / 16.0
    MIN_BYTES = 2_000_000
    CHECK_SECONDS = 0.01

    def initialize(rss_bytes)
      @max_bytes = [rss_bytes * SHARE_OF_RSS, MIN_BYTES].max
      @gc_count = nil
    end

    # Returns the seconds until it should be called again.
    def call(_copy)
      allocated = GC.stat(:total_allocated_objects)
      @first = allocated if @gc_count != GC.count
      bytes = [(allocated - @first) * OBJECT_BYTES, GC.stat(:malloc_increase_bytes)].max
      if bytes > @max_bytes && !Collection.too_early?
        Collection.run(full: false)
        @first = allocated
      end
      @gc_count = GC.count
      CHECK_SECONDS
    end
  end
  private_constant :PageReuse
end
