# frozen_string_literal: true

module Heapgraph
  # What one client has not yet heard of the process's rises.
  class PeakFeed
    LONGEST_WAIT_SECONDS = 1
    POLL_SECONDS = 0.02

    def initialize
      @watcher = PeakWatcher.join(self) or raise Declined.new("only Linux tells a process its RSS", "Peaks are not looked for.")
      @seen = 0
    end

    # Answers as soon as there is news, so that little is lost if the process is killed.
    def news(snapshots_wanted, milliseconds)
      @watcher.snapshots_wanted = snapshots_wanted
      deadline = Clock.now + [milliseconds / 1000.0, LONGEST_WAIT_SECONDS].min
      sleep POLL_SECONDS while @watcher.news == @seen && Clock.now < deadline
      Work.apart(at_most: 100_000) do
        rises, @seen = @watcher.since(@seen)
        Json.generate(rises: rises.map(&:to_h), activities: ActivityTotals.to_a)
      end
    end

    def snapshot(id)
      @watcher.find(id)&.snapshot or raise Error, "that rise has no snapshot"
    end

    def close
      PeakWatcher.leave(self)
    end
  end
  private_constant :PeakFeed
end
