# frozen_string_literal: true

module Heapgraph
  # Keeps a sample of call stacks, a few at a time. A subclass is told of each event of a probe, and picks the moments.
  class Sampler
    Sample = Struct.new(:frames, :line, :added) # it counts as kept if the holder still has what was `added`
    ENOUGH = 200
    PER_TICK = 20
    DEEPEST = 300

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

    # Each distinct stack, with how often it was sampled, and how often what it added is still held.
    def stacks
      samples = @samples.dup
      is_held = still_held(samples.flat_map(&:added))
      samples.group_by { |sample| spelled(sample) }.map do |frames, like|
        { frames: frames, added: like.size, kept: like.count { |sample| sample.added.all? { |member| is_held[member] } } }
      end
    end

    private

    def still_held(_members)
      {}
    end

    def stack
      @allowed -= 1 if @allowed.positive?
      caller_locations(1, DEEPEST).drop_while { |frame| Core.own_file?(frame.path) }
    end

    def spelled(sample)
      sample.frames.each_with_index.map do |frame, depth|
        "#{frame.path.to_s.b}:#{depth.zero? ? sample.line : frame.lineno}:in #{frame.label.to_s.b}"
      end
    end
  end
  private_constant :Sampler
end
