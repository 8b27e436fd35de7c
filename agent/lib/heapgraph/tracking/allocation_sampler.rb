# frozen_string_literal: true

module Heapgraph
  # Samples the stacks of the lines that make a suspect's objects, for a holder that has no size to read.
  class AllocationSampler < Sampler
    def initialize(places)
      super()
      @places = places
      @runs = 0
    end

    def notice(trace)
      return unless trace.event == :line && @places.any? { |file, line| line == trace.lineno && file == trace.path.b }

      @runs += 1
      record(trace.lineno, []) if @allowed.positive? && !enough?
    end

    def progress
      super.merge(runs: @runs)
    end
  end
  private_constant :AllocationSampler
end
