# frozen_string_literal: true

module Heapgraph
  # When a recorded process is dumped: after warm-up, then at ever longer intervals, and sooner as it grows.
  # The intervals follow its age and its room, so a leak has three dumps whether it takes minutes or weeks.
  class DumpSchedule
    # In paces. The longest interval is a day at the usual pace, so that dumps meet daily traffic in the same phase.
    WARM_UP = (6..30).freeze
    QUIET = 3 # without loading code
    INTERVALS = (6..8640).freeze
    # The next dump comes at this multiple of the age of the process, or of its growth.
    ROUTINE_FACTOR = 3
    GROWTH_FACTOR = 2
    # RSS has grown if it keeps this much more.
    STEP_SHARE = 0.15
    MIN_STEP_BYTES = 8_000_000
    MIN_GAIN_BYTES = 2_000_000
    # What a dump needs while it runs. A busy Rails server writes to as much as half of its pages meanwhile, but to few that have leaked.
    ROOM_SHARE = 0.6
    ROOM_SHARE_OF_GROWTH = 0.1
    ROOM_BYTES = 16_000_000
    LAST_SHARE = 0.8 # of the room, which is used before each dump beyond the third
    # Between two dumps lie this many times the duration of the first, at the usual pace: in general,
    # while a verdict still lacks some, and where room is running out.
    REST = 20
    EARLY_REST = 5
    URGENT_REST = 2
    # A routine dump needs this share of the live objects to have been allocated, beyond what timers allocate each second, and each reading.
    WORK_SHARE = 0.25
    IDLE_OBJECTS = 50
    FLOOR_READINGS = 3
    DUMPS_FOR_A_VERDICT = DiskBudget::DUMPS_FOR_A_VERDICT
    Mark = Struct.new(:time, :rss, :room, :work)

    def initialize(pace)
      @pace = pace
      @born = @since = @loaded_at = @tried_at = Clock.now
      @recent = []
      @loaded_files = @dumps = @seconds = 0
      @has_tried = false
      @first = @last = @growth_since = nil
    end

    # Called with each reading. `room` is what is left below the memory limit.
    def note(rss, room, work)
      warm = [rss, @first&.rss].compact.min
      spare = room && (room - (warm * ROOM_SHARE) - ((rss - warm) * ROOM_SHARE_OF_GROWTH) - ROOM_BYTES)
      @recent = [*@recent.last(FLOOR_READINGS - 1), Mark.new(Clock.now, rss, spare, work)]
      @loaded_at = Clock.now if @loaded_files != (@loaded_files = $LOADED_FEATURES.size)
      @last = @recent.last if !@first && (!@last || (@loaded_at >= @recent.last.time && Clock.now - @born < WARM_UP.end * @pace))
      @first ||= (@last = @recent.last) if warm? && !short_of_room?
    end

    # `since` is when the containers that keep growing began to, or nil if there are none.
    def containers_grow(since)
      @since = since if since && !@growth_since && @dumps >= DUMPS_FOR_A_VERDICT
      @growth_since = since
    end

    # :growth, :containers, :routine, or nil if no dump is due.
    def due
      return if !@last || (@dumps >= DUMPS_FOR_A_VERDICT && @recent.last.room&.negative?)
      return :growth if short_of_room? && rested?(URGENT_REST)
      return unless @first && rested?((@dumps < DUMPS_FOR_A_VERDICT ? EARLY_REST : REST) * @pace / RecordingSettings::DEFAULT_PACE_SECONDS)
      return :growth if stepped?
      return :containers if @growth_since && waited?(GROWTH_FACTOR)

      :routine if busy? && (@dumps.zero? || waited?(ROUTINE_FACTOR))
    end

    # Whether a process that is being stopped has grown, and its last dump no longer shows how far.
    def due_at_exit?
      return false unless @first && @dumps.positive? && (@growth_since || @recent.last.rss >= @first.rss + step(@first))

      Clock.now - @last.time >= (@dumps < DUMPS_FOR_A_VERDICT ? @pace : (@last.time - @since) / 4)
    end

    # What the next dump will take, as an estimate.
    def seconds
      @seconds * @recent.last.rss.fdiv([@last.rss, 1].max)
    end

    # A dump that failed still resets the wait, so that failures come no more often than dumps.
    def taken(seconds, is_written:)
      @tried_at = Clock.now
      @seconds = seconds
      @dumps += 1 if is_written
      @first ||= @recent.last
      @last = @recent.last
      @has_tried = true
    end

    private

    def warm?
      age = Clock.now - @born
      age >= WARM_UP.begin * @pace && (Clock.now - @loaded_at >= QUIET * @pace || age >= WARM_UP.end * @pace)
    end

    def rested?(factor)
      Clock.now - @tried_at >= [factor.clamp(URGENT_REST, REST) * @seconds, @pace].max
    end

    def waited?(factor)
      Clock.now - @last.time >= ((factor - 1) * (@last.time - @since)).clamp(INTERVALS.begin * @pace, INTERVALS.end * @pace)
    end

    # Before the first dump, warm-up itself has been the work.
    def busy?
      since = @has_tried ? @last : @recent.first
      needed = @has_tried ? WORK_SHARE * GC.stat(:heap_marked_slots) : 0
      @recent.last.work - since.work - (IDLE_OBJECTS * (Clock.now - since.time) * (1 + (1.0 / @pace))) > needed
    end

    # The floor of the latest readings, so that a peak is no growth.
    def gain
      @recent.map(&:rss).min - @last.rss
    end

    def step(mark)
      [mark.rss * STEP_SHARE, MIN_STEP_BYTES].max
    end

    def least_room
      @last.rss * STEP_SHARE / 3
    end

    def stepped?
      gain >= step(@last)
    end

    # The room is divided among the dumps that a verdict still needs, with a part to spare.
    def short_of_room?
      return false unless @last.room && (gained = @recent.last.rss - @last.rss) >= MIN_GAIN_BYTES
      # With next to no room by this estimate, a dump may still fit, but only if it comes soon.
      return @dumps < DUMPS_FOR_A_VERDICT && @first && gained >= least_room if @last.room <= least_room

      share = @dumps < DUMPS_FOR_A_VERDICT ? 1.0 / (DUMPS_FOR_A_VERDICT - @dumps + 1) : LAST_SHARE
      @recent.last.room <= @last.room * (1 - share)
    end
  end
  private_constant :DumpSchedule
end
