# frozen_string_literal: true

module Heapgraph
  # The application's work, counted in allocated objects. Those that the agent allocates are taken off.
  module Work
    @own_objects = 0

    def self.allocated_objects
      GC.stat(:total_allocated_objects) - @own_objects
    end

    # Other threads may run during the block, so no more than `at_most` objects count as the agent's.
    def self.apart(at_most: 1000)
      before = allocated_objects
      yield
    ensure
      @own_objects += (allocated_objects - before).clamp(0, at_most)
    end
  end
  private_constant :Work
end
