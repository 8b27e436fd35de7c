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

    # Each distinct stack, with how often it was sampled, how often what it added is still held, and by which activities.
    # An activity that is still running may yet take its entry out again.
    def stacks
      samples = @samples.dup
      is_held = still_held(samples.flat_map(&:added))
      samples.group_by { |sample| spelled(sample) }.map do |frames, like|
        kept = like.select { |sample| sample.added.all? { |member| is_held[member] } }
        settled = kept.any? { |sample| sample.activity && !sample.activity.running? } ? kept.reject { |sample| sample.activity&.running? } : kept
        { frames: frames, added: like.size, kept: kept.size, fed_by: settled.map { |sample| sample.activity&.name }.tally.to_a }
      end
    end

    private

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
