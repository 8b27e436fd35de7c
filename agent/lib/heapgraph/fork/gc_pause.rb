# frozen_string_literal: true

module Heapgraph
  # Turns the collector off while any thread wants that, and on again unless the application had it off.
  module GcPause
    @pausing = []
    @was_on = false

    def self.pause
      @pausing << Thread.current
      @was_on = true unless GC.disable
    end

    def self.while_paused
      return yield if (already = @pausing.include?(Thread.current))

      pause
      yield
    ensure
      resume unless already
    end

    # Dead threads no longer keep it off. In a fork, that is all threads but this one.
    def self.resume
      @pausing.select! { |thread| thread.alive? && thread != Thread.current }
      return unless @pausing.empty? && @was_on

      @was_on = false
      GC.enable
    end
  end
  private_constant :GcPause
end
