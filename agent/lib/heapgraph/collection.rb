# frozen_string_literal: true

module Heapgraph
  # Collects garbage without making the heap grow. From 3.4, Ruby does not count empty pages as free slots. So a collection
  # that comes before the application has used those pages finds the heap too full, and enlarges it by two fifths.
  module Collection
    IGNORES_EMPTY_PAGES = GC.stat.key?(:heap_empty_pages)
    FREE_SHARE = 0.23 # Ruby wants a fifth, and some young objects will survive
    OBJECTS_AT_ONCE = 1000
    Filler = Class.new # takes the smallest slot, and says in a dump whose it is

    class << self
      # `reserve` gets about one object of each empty page that was taken. While it has them, those pages stay in use.
      def run(full:, reserve: nil)
        use_empty_pages(reserve) if too_early?
        GC.start(full_mark: full, immediate_sweep: true)
      end

      def too_early?
        IGNORES_EMPTY_PAGES && GC.stat(:heap_empty_pages).positive? &&
          GC.stat(:heap_marked_slots) > GC.stat(:heap_available_slots) * (1 - FREE_SHARE)
      end

      private

      # Garbage of the agent's own takes the pages, as the application's would have.
      def use_empty_pages(reserve)
        GcPause.while_paused do
          Tracing.suspended do
            while too_early?
              Work.apart(at_most: 1 << 60) { OBJECTS_AT_ONCE.times { Filler.new } }
              reserve&.push(Filler.new)
            end
          end
        end
      end
    end
  end
  private_constant :Collection
end
