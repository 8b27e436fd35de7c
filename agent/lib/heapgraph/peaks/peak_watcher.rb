# frozen_string_literal: true

module Heapgraph
  # A thread that reads RSS a hundred times a second, and follows each rise.
  class PeakWatcher
    PAUSE_SECONDS = 0.01
    RISING_PAUSE_SECONDS = 0.002
    # It pauses longer where its own work would take more than this share of the time, as beside hundreds of threads.
    SHARE_OF_TIME = 0.005
    RISING_SHARE_OF_TIME = 0.05
    IDLE_TURNS = 20
    MIN_STEP_BYTES = 1 << 19
    NEWS_SECONDS = 0.1
    LEARN_SECONDS = 1
    # A new snapshot replaces the last when the rise has grown by this factor, so one is always near the top.
    SNAPSHOT_FACTOR = 1.3
    FOCUS_FACTOR = 1.1 # a rise that was not focused is looked at again when it has grown by this factor
    # A hunt may ask late for the rises so far. A recording reads each at once.
    MAX_RISES = 100
    MAX_RISES_WITHOUT_A_HUNT = 4
    OWN_CLIENTS = %i[recording metrics].freeze
    @current = nil
    @clients = []

    class << self
      # Watches for as long as any client wants it. Returns the watcher, or nil where the system does not tell RSS.
      def join(client)
        @clients |= [client]
        return @current if @current

        @current = new if Memory.status[:rss_bytes]
      end

      def leave(client)
        return unless @clients.delete(client)

        @current&.snapshots_wanted = 0 unless hunted?
        return unless @clients.empty?

        @current&.stop
        @current = nil
      end

      def hunted?
        (@clients - OWN_CLIENTS).any?
      end

      # The thread does not survive a fork, and neither do the connections.
      def forked
        @current = nil
        ActivityTotals.disable
        PeakTotals.clear
        @clients.select! { |client| Symbol === client }
        join(@clients.first) if @clients.any?
      end
    end

    # How many more rises may get a snapshot. Each costs the process some forks.
    attr_accessor :snapshots_wanted
    # A thread that is woken when there is news.
    attr_writer :listener
    attr_reader :news, :rise

    def initialize
      @rises = {} # those that count, each with the number of its latest news
      @news = @last_id = @allocated = @idle_turns = 0
      @rise = @unforked = @unfocused = @listener = nil
      @snapshots_wanted = PeakWatcher.hunted? ? 1 : 0
      @rss, @highest = Memory.status.values_at(:rss_bytes, :peak_rss_bytes)
      @floor = @rss
      @loaded_files = $LOADED_FEATURES.size
      @meter = FaultMeter.new.tap { |meter| meter.divide(0) }
      @told_at = @checked_at = Clock.now
      @is_on = true
      ActivityTotals.enable
      Threads.start { watch }
    end

    def stop
      @is_on = false
      ActivityTotals.disable
    end

    # The rises that have changed after the news numbered `seen`, and the number of the latest.
    def since(seen)
      [@rises.to_a.filter_map { |rise, news| rise if news > seen }, @news]
    end

    def rising?
      @rises.key?(@rise)
    end

    def waiting_rises
      @rises.keys.select { |rise| rise.snapshot&.waiting? }
    end

    def find(id)
      @rises.keys.find { |rise| rise.id == id }
    end

    private

    # Only the watching thread cleans up. So no look is cut in two, and a forked child leaves its parent's snapshots alone.
    def watch(pause = 0)
      while @is_on
        sleep pause
        check_for_deadlock
        next if idle?

        pause = Work.apart(at_most: 100_000) { timed_look }
        @allocated = GC.stat(:total_allocated_objects)
        return fork_snapshot(pause) if @unforked
      end
      @rise&.close
      [*@rises.keys, @rise].each { |rise| rise&.snapshot&.discard }
    end

    # A new thread would wait for Ruby's lock, and the top may be gone by then. So this one forks, and a new one watches.
    def fork_snapshot(pause)
      snapshot, @unforked = @unforked, nil
      Threads.start { watch(pause) }
      snapshot.keep_copy
    end

    # Returns the seconds until the next look.
    def timed_look
      began = Clock.thread_time
      is_rising = Errors.suppress { look }
      pause, share = is_rising ? [RISING_PAUSE_SECONDS, RISING_SHARE_OF_TIME] : [PAUSE_SECONDS, SHARE_OF_TIME]
      ((Clock.thread_time - began) / share).clamp(pause, 20 * pause)
    end

    # A look makes garbage, for which an idle process would grow its heap. C code may take memory unnoticed, so some looks remain.
    def idle?
      !@rise && GC.stat(:total_allocated_objects) == @allocated && ((@idle_turns += 1) % IDLE_TURNS).positive?
    end

    def check_for_deadlock
      return if Clock.now - @checked_at < 1

      @checked_at = Clock.now
      Deadlock.step_aside
    end

    # The high-water mark shows a spike that came and went between two looks. Returns whether RSS is climbing.
    def look
      @rss, highest = Linux.sizes("/proc/self/status", "VmRSS:", "VmHWM:")
      level, @highest = highest > @highest ? highest : @rss, highest
      is_loading = @loaded_files != (@loaded_files = $LOADED_FEATURES.size)
      Frameworks.hook
      @floor = @rss if @rss < @floor
      is_rising = level >= (@rise ? @rise.top : @floor) + MIN_STEP_BYTES
      climb(level, is_loading) if is_rising
      @rise&.sample_sites
      finish if @rise&.ends_at?(@rss)
      @meter.learn if Clock.now - @meter.looked_at > LEARN_SECONDS && !@rise&.counts?
      is_rising
    end

    def climb(level, is_loading)
      @rise ||= Rise.new(@last_id += 1, @floor)
      @rise.climb(level, @meter, is_loading: is_loading)
      return unless @rise.counts?

      take_snapshot
      tell if !rising? || Clock.now - @told_at > NEWS_SECONDS
    end

    def take_snapshot
      last = @rise.snapshot
      return if last ? @rise.bytes < (last.rss_bytes - @rise.base) * SNAPSHOT_FACTOR : !@snapshots_wanted.positive?
      return if @rss - @rise.base < @rise.bytes / 2 || @rss <= last&.rss_bytes.to_i # it has come down again
      return unless PeakWatcher.hunted? || focused?

      @snapshots_wanted -= 1 unless last
      @told_at = 0 # so that the client hears of it at once
      last&.discard
      @unforked = @rise.snapshot = Snapshot.new(@rss, @rise.freed_before_step)
    end

    # A recording sees every warm-up and every fast leak, which many short runs make together, and forks for none of them.
    def focused?
      return false if @unfocused == (step = [@rise.id, Math.log(@rise.bytes, FOCUS_FACTOR).floor])

      @unfocused = step unless (is_focused = @rise.focused? && @rise.peak_like?)
      is_focused
    end

    def finish
      @rise.close
      PeakTotals.add(@rise) if @rise.counts?
      tell if rising?
      @rise = nil
      @floor = @rss
    end

    def tell
      @rises[@rise] = @news += 1
      @told_at = Clock.now
      @rises.shift.first.snapshot&.discard while @rises.size > (PeakWatcher.hunted? ? MAX_RISES : MAX_RISES_WITHOUT_A_HUNT)
      @listener.wakeup if @listener&.alive?
    end
  end
  private_constant :PeakWatcher
end
