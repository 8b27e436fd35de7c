# frozen_string_literal: true

module Heapgraph
  # Keeps the allocation tracer small. It has a record of each object made since it began, garbage too until that is
  # collected, and malloc rarely gives that memory back. So garbage is collected early, and old records are dropped.
  class TracingBudget
    RECORD_BYTES = 120 # from malloc, with its place in the tracer's table
    SHARE_OF_RSS = 1 / 32.0
    MIN_BYTES = 4 << 20
    CHECK_SECONDS = 0.005
    # How long to watch for bursts before tracing, where a burst could pass the budget.
    TRIAL_SECONDS = 3
    # A dump waits until the records span this long, so that it has some.
    SAMPLE_SECONDS = 1
    HINT = "Take the dumps without tracing. They then name the holder, but not where its objects are made."

    def initialize
      @max_records = ([Memory.status[:rss_bytes].to_i * SHARE_OF_RSS, MIN_BYTES].max / RECORD_BYTES).to_i
      @is_held = @is_awaited = @has_started_afresh = false
      MemoryLimit.new.require_memory(2 * bytes, "allocation tracing", HINT)
      collect
      refuse_bursts if GC.stat(:heap_free_slots) > 2 * @max_records || GC.stat.fetch(:heap_empty_pages, 0).positive?
    end

    def bytes
      @max_records * RECORD_BYTES
    end

    def watch
      begin_counting
      Threads.start do
        (1..).each do |turn|
          sleep CHECK_SECONDS
          break unless Tracing.budget.equal?(self)

          enforce unless @is_held
          Deadlock.step_aside if (turn % 200).zero?
        end
      end
    end

    # Leaves the records and the collector alone until `release`, while a dump is begun. First the survivors may fill the
    # budget, since the garbage of a single request can have as many records.
    def hold
      @is_awaited = true
      sleep CHECK_SECONDS while @has_started_afresh && Clock.now - @began < SAMPLE_SECONDS && @survivors < @max_records * 5 / 6
      @is_held = true
    end

    def release
      @is_held = @is_awaited = false
    end

    private

    def enforce
      return if records < [@max_records / 2, @survivors + (@max_records / 6)].max

      collect
      return if (@survivors = records) < @max_records / 3 || @is_awaited

      Tracing.start_afresh
      @has_started_afresh = true
      begin_counting
    end

    # The agent's thread runs only when the application's pause or use up their time slice, and cannot act in between.
    def refuse_bursts
      deadline = Clock.now + TRIAL_SECONDS
      while Clock.now < deadline
        before = GC.stat(:total_allocated_objects)
        sleep CHECK_SECONDS
        next if (burst = GC.stat(:total_allocated_objects) - before) < 4 * @max_records

        raise Declined.new("the process allocates #{burst} objects at a stretch, and tracing those would " \
                           "leave it about #{Sizes.text(burst * RECORD_BYTES)} larger", HINT)
      end
      collect
    end

    def collect
      Collection.run(full: false)
    end

    def begin_counting
      @began = Clock.now
      @survivors = 0
      @untraced = GC.stat(:heap_live_slots)
      @old = GC.stat(:old_objects)
    end

    # An estimate from above: old objects that die are taken to have had no record.
    def records
      unless GC.latest_gc_info(:state) == :marking # a major collection counts them anew
        before, @old = @old, GC.stat(:old_objects)
        @untraced -= before - @old if @old < before
      end
      GC.stat(:heap_live_slots) - @untraced
    end
  end
  private_constant :TracingBudget
end
