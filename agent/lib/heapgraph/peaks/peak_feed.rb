# frozen_string_literal: true

module Heapgraph
  # What one client has not yet heard of the process's rises.
  class PeakFeed
    LONGEST_WAIT_SECONDS = 1
    POLL_SECONDS = 0.02

    def initialize
      @watcher = PeakWatcher.join(self) or raise Declined.new("only Linux tells a process its RSS", "Peaks are not looked for.")
      @seen = 0
      @chooser = SnapshotChooser.new
    end

    # Answers as soon as there is news, so that little is lost if the process is killed, or a rise that is to be dumped.
    def news(wants_dumps, milliseconds)
      @watcher.snapshots_wanted = (wants_dumps && @chooser.wants_more? ? 1 : 0)
      deadline = Clock.now + [milliseconds / 1000.0, LONGEST_WAIT_SECONDS].min
      sleep POLL_SECONDS until (chosen = wants_dumps && choose) || @watcher.news != @seen || Clock.now >= deadline
      Work.apart(at_most: 100_000) do
        rises, @seen = @watcher.since(@seen)
        Json.generate(rises: rises.map(&:to_h), activities: ActivityTotals.to_a, dump: (chosen.id if chosen))
      end
    end

    def snapshot(id)
      @watcher.find(id)&.snapshot or raise Error, "that rise has no snapshot"
    end

    def close
      PeakWatcher.leave(self)
    end

    private

    def choose
      Work.apart { @chooser.choose(@watcher.waiting_rises) }
    end
  end
  private_constant :PeakFeed
end
