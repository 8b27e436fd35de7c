# frozen_string_literal: true

module Heapgraph
  # Records each rise while it is under way, since the process may not live to see its end.
  class RiseLog
    RECORDED_GROWTH = 1.3
    MAX_SHARES = 3
    MAX_WORKS = 200

    def initialize(watcher)
      @watcher = watcher
      @seen = 0
      @recorded = {} # how far the rise under way had come, by its id
      @largest = Hash.new(0) # by the work that made them
    end

    def news?
      @watcher.news != @seen
    end

    def write_to(timeline, is_last: false)
      rises, @seen = @watcher.since(@seen)
      rises |= [@watcher.rise].compact if is_last && @watcher.rising?
      rises.each do |rise|
        next unless rise.over? || is_last || rise.bytes > @recorded.fetch(rise.id, 0) * RECORDED_GROWTH

        @recorded = { rise.id => rise.bytes }
        timeline.add("rise", **shortened(rise.to_h, rise.over? && repeat?(rise)))
      end
    end

    private

    def repeat?(rise)
      @largest.shift if @largest.size > MAX_WORKS
      largest = @largest[rise.work]
      @largest[rise.work] = [largest, rise.bytes].max
      rise.bytes <= largest
    end

    # A repeat needs only what groups it with the larger rise before it.
    def shortened(record, is_repeat)
      shares = record[:shares].first(MAX_SHARES).each_with_index.map do |share, rank|
        stacks = share[:stacks].map do |stack|
          stack.merge(frames: is_repeat || rank.positive? ? Frames.shortened(stack[:frames], innermost: 1, own: 2) : Frames.shortened(stack[:frames]))
        end
        share.merge(stacks: stacks.group_by { |stack| stack[:frames] }.map { |frames, like| { bytes: like.sum { |stack| stack[:bytes] }, frames: frames } })
      end
      record.merge(shares: shares)
    end
  end
  private_constant :RiseLog
end
