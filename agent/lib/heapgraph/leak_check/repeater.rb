# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # Calls the block again and again.
    class Repeater
      # Without `seconds`, exactly that many calls are made.
      Limit = Struct.new(:calls, :seconds)

      MIN_CALLS = 5
      MAX_BATCH = 50
      # A quick block with a large leak must not exhaust the machine.
      MAX_NEW_BYTES = 64 << 20
      MAX_NEW_THREADS = 100
      # Time is processor time, so that a busy machine makes as many calls. Waiting counts for this much.
      WALL_CLOCK_SHARE = 0.4

      # The allocation generation of the first call.
      attr_reader :generation

      def initialize(block)
        @block = block
        @generation = GC.count
      end

      # Returns the number of calls. It yields between batches, and stops if the answer is :enough.
      def repeat(limit)
        start(limit)
        calls = 0
        until calls >= limit.calls || (calls >= MIN_CALLS && limit.seconds && spent?)
          batch = [(calls / 16).clamp(1, MAX_BATCH), limit.calls - calls].min
          batch.times { @block.call }
          calls += batch
          break if block_given? && yield == :enough
        end
        calls
      end

      private

      def start(limit)
        @cpu_deadline = cpu_time + limit.seconds.to_f
        @deadline = wall_time + (limit.seconds.to_f / WALL_CLOCK_SHARE)
        @threads = Thread.list.size
        @major_gcs = GC.stat(:major_gc_count)
        @bytes = nil
      end

      def spent?
        cpu_time > @cpu_deadline || wall_time > @deadline || Thread.list.size > @threads + MAX_NEW_THREADS || swollen?
      end

      # Adding up the heap is slow, so it waits for a major GC, which a large leak soon causes.
      def swollen?
        return false if @major_gcs == (@major_gcs = GC.stat(:major_gc_count))

        bytes = ObjectSpace.memsize_of_all
        bytes > (@bytes ||= bytes) + MAX_NEW_BYTES
      end

      def cpu_time
        Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
      end

      def wall_time
        Process.clock_gettime(Process::CLOCK_MONOTONIC)
      end
    end
  end
end
