# frozen_string_literal: true

module Heapgraph
  # One climb of RSS, and the work that touched the new memory. Whether it is a peak or stays is for heapgraph to judge.
  class Rise
    # An activity, or a thread's work outside any.
    Share = Struct.new(:activity, :thread, :name, :runs, :bytes, :largest_bytes, :stacks)
    # It counts from this size, or from this share of the RSS before it.
    MIN_BYTES = 24_000_000
    MIN_SHARE = 0.2
    # Stacks are sampled once it has a part of that size.
    SAMPLED_SHARE = 1 / 8.0
    # It is over when it has given back this share, or gains less than this in so many seconds.
    FALL_SHARE = 0.25
    CALM_SECONDS = 1.5
    MIN_GAIN_BYTES = 2_000_000
    # One in which loading code took more than this share is boot or warm-up.
    LOADING_SHARE = 0.25
    # It is focused if a single run of a request or job, or one thread outside any, made this share.
    FOCUSED_SHARE = 1 / 3.0
    LONGEST_UNNAMED_SECONDS = 15
    MAX_SHARES = 5
    MAX_STACKS = 20
    MAX_DEPTH = 200

    attr_reader :id, :top, :base, :freed_before_step
    attr_accessor :snapshot

    def initialize(id, base)
      @id = id
      @base = @top = @mark = base
      @began = @topped_at = @marked_at = Clock.now
      @loading_bytes = 0
      @shares = {}.compare_by_identity
      @by_name = {}
      @gc = counters
      @freed_before_step = @gc[:total_freed_objects]
      @marked_slots = [@gc[:heap_marked_slots]] * 2
      @ruby_bytes = @waiting_bytes = @step_objects = 0
      @site_sample = nil
      @is_over = false
      @snapshot = @summary = nil
      @frames = Hash.new { |all, frame| all[frame] = frame } # so that stacks share their text
    end

    def bytes
      @top - @base
    end

    def seconds
      @topped_at - @began
    end

    def paused_seconds
      Clock.now - @topped_at
    end

    def over?
      @is_over
    end

    def focused?
      shares.first&.then { |share| share[:largest_bytes] >= bytes * FOCUSED_SHARE }
    end

    # One that lasts may be a fast leak, unless a single request or job makes it.
    def peak_like?
      seconds < LONGEST_UNNAMED_SECONDS || (focused? && !culprit.first.nil?)
    end

    # The name of its largest share, and the application's line in that.
    def culprit
      share = shares.first.to_h
      [share[:name], Frames.own_place(share.dig(:stacks, 0, :frames).to_a)]
    end

    # What its repeats have in common.
    def work
      culprit.compact.first
    end

    def counts?
      bytes >= least_bytes && @loading_bytes < bytes * LOADING_SHARE
    end

    def climb(level, meter, is_loading:)
      gain, @top, @topped_at = level - @top, level, Clock.now
      @mark, @marked_at = level, @topped_at if level >= @mark + MIN_GAIN_BYTES
      count_allocations
      shares = meter.divide(gain)
      return @loading_bytes += gain if is_loading

      fold_finished
      shares.first(MAX_SHARES).each { |thread, share| charge(thread, share) }
    end

    # Tracing is worth its cost only where the stacks were mostly sampled while their threads waited,
    # and it stays small only where the latest steps are.
    def sample_sites
      return @site_sample.step(@top) if @site_sample

      @site_sample = SiteSample.new(@top) if counts? && 2 * @waiting_bytes > bytes && @step_objects < SiteSample::MAX_STEP_OBJECTS
    end

    def close
      @site_sample&.close
      @summary = shares
      [@shares, @by_name, @frames].each(&:clear)
    end

    def ends_at?(rss)
      @is_over = rss < @top - [bytes * FALL_SHARE, MIN_GAIN_BYTES].max || Clock.now - @marked_at > CALM_SECONDS + ((@marked_at - @began) / 10)
    end

    def to_h
      {
        id: @id, top_time: Clock.epoch - paused_seconds, seconds: seconds, is_over: @is_over,
        base_bytes: @base, rss_bytes: @top, marked_slots: @marked_slots, ruby_bytes: @ruby_bytes, shares: shares,
        waiting_bytes: @waiting_bytes, sites: @site_sample&.sites.to_a
      }
    end

    private

    def least_bytes
      [MIN_BYTES, @base * MIN_SHARE].max
    end

    def counters
      GC.stat.slice(:count, :heap_marked_slots, :heap_allocated_pages, :malloc_increase_bytes, :total_allocated_objects, :total_freed_objects)
    end

    # Where no dump can be had, these tell what the memory was. Each collection sets malloc's increase back to 0.
    def count_allocations
      before, @gc = @gc, counters
      @freed_before_step = before[:total_freed_objects]
      @step_objects = [@step_objects / 2, @gc[:total_allocated_objects] - before[:total_allocated_objects]].max
      @marked_slots[1] = [@marked_slots[1], @gc[:heap_marked_slots]].max
      @ruby_bytes += [@gc[:malloc_increase_bytes] - (@gc[:count] == before[:count] ? before[:malloc_increase_bytes] : 0), 0].max
      @ruby_bytes += [@gc[:heap_allocated_pages] - before[:heap_allocated_pages], 0].max * Memory::HEAP_PAGE_SIZE
    end

    def charge(thread, gain)
      activity = Activity.of(thread)
      address = Core.address(thread) # a reference would keep an ended thread and its result alive
      share = @shares[activity || address] ||= Share.new(activity, address, nil, 1, 0, 0, Hash.new(0))
      share.largest_bytes = share.bytes += gain
      @waiting_bytes += gain if thread.status == "sleep"
      return if bytes < least_bytes * SAMPLED_SHARE

      share.name ||= Frameworks.running_task(thread) if !activity && share.stacks.empty?
      frames = thread.backtrace_locations(0, MAX_DEPTH).to_a
      # A thread that has gone to sleep has left the line that took the memory.
      return if frames.empty? || frames.first.base_label == "sleep"

      add_stack(share.stacks, frames.reject { |frame| Core.own_file?(frame.path) }.map { |frame| @frames[Core.spell(frame).freeze] }, gain)
    end

    def add_stack(stacks, frames, gain)
      stacks.delete(stacks.min_by(&:last).first) if stacks.size >= MAX_STACKS && !stacks.key?(frames)
      stacks[frames] += gain
    end

    # Short requests are many, so they are summed by name. `largest_bytes` still tells one large run from many small ones.
    def fold_finished
      @shares.delete_if { |_, share| share.activity && !share.activity.running? && fold(@by_name, share) }
    end

    def fold(totals, share)
      name = share.activity&.name || share.name
      total = totals[name || share.thread] ||= Share.new(nil, share.thread, name, 0, 0, 0, Hash.new(0))
      total.thread, total.largest_bytes = share.thread, share.largest_bytes if share.largest_bytes > total.largest_bytes
      total.runs += share.runs
      total.bytes += share.bytes
      share.stacks.to_a.each { |frames, gain| add_stack(total.stacks, frames, gain) }
    end

    def shares
      return @summary if @summary

      totals = {}
      (@by_name.values + @shares.values).each { |share| fold(totals, share) }
      totals.values.max_by(MAX_SHARES, &:largest_bytes).map do |share|
        stacks = share.stacks.max_by(MAX_SHARES, &:last).map { |frames, gain| { bytes: gain, frames: frames } }
        share.to_h.slice(:thread, :name, :runs, :bytes, :largest_bytes).merge(stacks: stacks)
      end
    end
  end
  private_constant :Rise
end
