# frozen_string_literal: true

module Heapgraph
  # How many peaks each request, job or line has made, and the largest.
  module PeakTotals
    Total = Struct.new(:peaks, :largest_bytes)
    MAX_SIZE = 100
    @totals = {}

    class << self
      # By [name, line].
      attr_reader :totals

      def add(rise)
        return unless rise.focused? && rise.peak_like? && (@totals.size < MAX_SIZE || @totals.key?(rise.culprit))

        total = @totals.fetch(rise.culprit, Total.new(0, 0))
        @totals = @totals.merge(rise.culprit => Total.new(total.peaks + 1, [total.largest_bytes, rise.bytes].max))
      end

      def clear
        @totals = {}
      end
    end
  end
  private_constant :PeakTotals
end
