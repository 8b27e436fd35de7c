# frozen_string_literal: true

module Heapgraph
  # Decides which snapshots are worth a dump, and discards the others.
  class SnapshotChooser
    Attempt = Struct.new(:work, :bytes, :is_written) # the latest for one rise
    # These bound the cost to the process and the disk.
    MAX_DUMPED_RISES = 3
    MAX_ATTEMPTS = 8
    MAX_DISCARDS = 20 # each was forked for nothing
    # A rise is dumped once it has paused. The application may soon reuse the memory, which ends the snapshot.
    PAUSE_SECONDS = 0.25
    # A heap this small is dumped in a moment, so it need not wait for a pause; nor need a rise that may end in a kill.
    QUICK_OBJECTS = 150_000
    LONG_SECONDS = 4
    LARGER = 1.5 # a later snapshot of the same rise is worth a dump if it has risen this many times as far
    MUCH_LARGER = 3 # and so is a repeat, at this many times

    def initialize
      @attempts = {} # by the id of a rise
      @chosen = nil
      renew
    end

    # Grants the allowances again. What has been dumped is still no news.
    def renew
      note_outcome
      @attempts.select! { |_, attempt| attempt.is_written }
      @dumped_before = @attempts.size
      @tries = @discards = 0
    end

    def wants_more?
      note_outcome
      @attempts.count { |_, attempt| attempt.is_written } - @dumped_before < MAX_DUMPED_RISES && @tries < MAX_ATTEMPTS && @discards < MAX_DISCARDS
    end

    # The rise to dump now, if any, of those whose snapshot waits.
    def choose(rises)
      note_outcome
      ripe, others = rises.partition { |rise| wanted?(rise) && ripe?(rise) }
      others.select(&:over?).each { |rise| discard(rise) }
      ripe.first&.tap { |rise| attempt(rise) }
    end

    private

    def note_outcome
      attempt, rise, snapshot = @chosen
      attempt.is_written ||= snapshot.written? || rise.snapshot.written? if attempt # a later snapshot may have taken its place
    end

    def attempt(rise)
      attempt = @attempts[rise.id] ||= Attempt.new(rise.work, 0, false)
      @tries += 1 unless attempt.is_written
      attempt.bytes = risen(rise)
      @chosen = [attempt, rise, rise.snapshot]
    end

    def discard(rise)
      @discards += 1
      rise.snapshot.discard
    end

    def risen(rise)
      rise.snapshot.rss_bytes - rise.base
    end

    def wanted?(rise)
      earlier = @attempts[rise.id]
      return false if earlier && risen(rise) < earlier.bytes * LARGER
      return true if earlier&.is_written

      work = rise.work
      wants_more? && @attempts.each_value.none? { |attempt| attempt.is_written && attempt.work == work && risen(rise) < attempt.bytes * MUCH_LARGER }
    end

    def ripe?(rise)
      rise.over? || rise.paused_seconds > PAUSE_SECONDS || rise.snapshot.objects < QUICK_OBJECTS || rise.seconds > LONG_SECONDS
    end
  end
  private_constant :SnapshotChooser
end
