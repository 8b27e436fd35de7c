# frozen_string_literal: true

module Heapgraph
  # By how much each kind of request or job has raised the process's highest RSS.
  # A page faults for the thread that first touches it, so a run is charged no more than its own thread's faults.
  module ActivityTotals
    Total = Struct.new(:runs, :raised_bytes, :largest_bytes)
    MAX_NAMES = 500
    @totals = nil

    class << self
      def enable
        @totals = {}
      end

      def disable
        @totals = nil
      end

      # What `add` compares with; nil while nobody watches.
      def start
        return unless @totals

        Threads.note_id
        Work.apart(at_most: 20) { Linux.faults_and_peak }
      end

      def add(name, before)
        totals = @totals
        return unless totals && name && (totals.size < MAX_NAMES || totals.key?(name))

        faults, peak = Work.apart(at_most: 20) { Linux.faults_and_peak }
        raised = [(faults - before[0]) * Linux.page_bytes, peak - before[1]].min.clamp(0..)
        total = totals[name] ||= Total.new(0, 0, 0)
        total.runs += 1
        total.raised_bytes += raised
        total.largest_bytes = raised if raised > total.largest_bytes
      end

      def to_a
        @totals.to_a.map { |name, total| { name: name, **total.to_h } }
      end
    end
  end
  private_constant :ActivityTotals
end
