# frozen_string_literal: true

module Heapgraph
  # Follows the large containers from census to census, by their addresses, so that it keeps none of them alive.
  class ContainerGrowth
    History = Struct.new(:class_name, :amount, :bytes, :has_changed, :highs) # a high is [census, time, size]
    MAX_FOLLOWED = 1000
    MAX_RECORDED = 30
    # A container keeps growing if its latest highs are this many, this recent and this far apart.
    # A cache that follows the daily traffic sets no new high on the second day.
    HIGHS = 3
    RECENT_CENSUSES = 3
    MIN_GAIN = 30

    def initialize
      @histories = {}
      @dormant = {} # those that have grown before, and are too small for the census now, as at night
      @censuses = 0
    end

    # Returns the rows to record. A container that a single census has seen may be garbage, and most others never change.
    def take_census
      @censuses += 1
      known = @dormant.merge(@histories)
      @histories = Census.take(MAX_FOLLOWED).to_h { |address, *figures| [address, follow(known[address], *figures)] }
      @dormant = known.select { |address, history| history.highs.size > HIGHS && !@histories.key?(address) }.to_a.last(MAX_RECORDED).to_h
      changing = @histories.select { |_, history| history.has_changed }
      changing.max_by(MAX_RECORDED) { |_, history| [growing?(history) ? 1 : 0, history.bytes] }
              .map { |address, history| [address, *history.to_a.first(3)] }
    end

    # The addresses of those that keep growing, fastest first.
    def growing
      @histories.select { |_, history| growing?(history) }.sort_by { |_, history| -gained_bytes(history) }.map(&:first)
    end

    def growing_since
      @histories.values_at(*growing).map { |history| history.highs.first[1] }.min
    end

    private

    def follow(history, class_name, size, bytes)
      return History.new(class_name, size, bytes, false, [[@censuses, Clock.now, size]]) unless history&.class_name == class_name

      highs = history.highs
      highs = [*highs.last(HIGHS), [@censuses, Clock.now, size]] if size >= highs.last.last + (MIN_GAIN / HIGHS)
      History.new(class_name, size, bytes, history.has_changed || size != history.amount, highs)
    end

    # A slow leak sets its highs far apart, so "recent" is measured by their own spacing.
    def growing?(history)
      first, *, last = history.highs.map(&:first)
      history.highs.size > HIGHS && @censuses - last < [RECENT_CENSUSES, (last - first) / 2].max
    end

    def gained_bytes(history)
      (history.highs.last.last - history.highs.first.last) * history.bytes / history.amount
    end
  end
  private_constant :ContainerGrowth
end
