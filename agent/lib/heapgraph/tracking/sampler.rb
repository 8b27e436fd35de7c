# frozen_string_literal: true

module Heapgraph
  # Keeps a sample of call stacks, a few at a time. A subclass is told of each event of a probe, and picks the moments.
  class Sampler
    Sample = Struct.new(:frames, :line, :added, :activity) # it counts as kept if the holder still has what was `added`
    ENOUGH = 200
    PER_TICK = 20
    MAX_DEPTH = 300

    def initialize
      @samples = []
      @allowed = PER_TICK
    end

    def count
      @samples.size
    end

    def enough?
      count >= ENOUGH
    end

    def tick
      @allowed = PER_TICK
    end

    def forget
      @samples.clear
    end

    def progress
      { count: count }
    end

    # Each distinct stack, with how often what it added is still held, and the activities that added those.
    # In a queue that falls behind, all that was sampled may have left by now, and then every addition counts.
    def additions
      samples = @samples.dup
      is_held = still_held(samples.flat_map(&:added))
      kept = samples.select { |sample| sample.added.all? { |member| is_held[member] } }
      by_stack = (kept.empty? ? samples : kept).group_by { |sample| spelled(sample) }.sort_by { |frames, like| [-like.size, frames] }
      feeders = kept.empty? ? [] : by_stack.flat_map { |_, like| settled(like) }.map { |sample| sample.activity&.name }
      { stacks: by_stack.map { |frames, like| { objects: like.size, frames: frames } }, fed_by: feeders.tally.sort_by { |_, count| -count } }
    end

    private

    # An activity that is still running may yet take its entry out again.
    def settled(samples)
      samples.any? { |sample| sample.activity && !sample.activity.running? } ? samples.reject { |sample| sample.activity&.running? } : samples
    end

    def still_held(_members)
      {}
    end

    def record(line, added)
      @samples << Sample.new(stack, line, added, Activity.of(Thread.current))
    end

    def stack
      @allowed -= 1 if @allowed.positive?
      caller_locations(1, MAX_DEPTH).reject { |frame| Core.own_file?(frame.path) }
    end

    def spelled(sample)
      sample.frames.each_with_index.map { |frame, depth| Core.spell(frame, depth.zero? ? sample.line : frame.lineno) }
    end
  end
  private_constant :Sampler
end
