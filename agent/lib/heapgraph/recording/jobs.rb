# frozen_string_literal: true

module Heapgraph
  # The parts of a recording that take a while: dumps, the census with the ledger, and the search for a line.
  class RecordingJobs
    # A survey comes after this share of the process's age, within these paces, and at the usual pace takes at most this share of the time.
    SURVEY_AGE_SHARE = 1 / 8.0
    SURVEY_PACES = (2..30).freeze
    SURVEY_SHARE_OF_TIME = 0.003
    MAX_ACTIVITIES = 20
    # The allowances of peak dumps and of searches are renewed after this many paces: a day at the usual pace.
    DAY_PACES = 8640
    SEARCHES_A_DAY = 3
    CONTAINERS_A_SEARCH = 3
    # A dump in the middle of a peak would show its memory as growth. A job that rises for longer may be leaking.
    LONGEST_PEAK_PACES = 30

    def initialize(settings, schedule, role)
      @pace = settings.pace
      @schedule = schedule
      @dumps = DumpTaker.new(settings, role)
      @growth = ContainerGrowth.new
      @chooser = SnapshotChooser.new
      @born = @renewed_at = Clock.now
      @survey_at = @ask_at = 0
      @searches = SEARCHES_A_DAY
      @searched = []
      @noticed = []
      @dumping_for_growth = false
      @timeline = @job = @search = @activities = nil
    end

    def begin(folder, timeline)
      @dumps.begin(folder, @timeline = timeline)
      @noticed = []
    end

    # A hunt takes dumps and sets probes of its own, so the recording leaves those to it.
    def start_next(watcher)
      return if @job&.alive?

      renew if Clock.now - @renewed_at > DAY_PACES * @pace
      is_hunted = PeakWatcher.hunted?
      watcher&.snapshots_wanted = @chooser.wants_more? ? 1 : 0 unless is_hunted
      if !is_hunted && (rise = watcher && @chooser.choose(watcher.waiting_rises))
        start { @dumps.in_turn { @dumps.dump_peak(rise) } }
      elsif in_a_peak?(watcher)
        nil
      elsif Clock.now >= @survey_at
        start { survey(is_hunted) }
      elsif !is_hunted && Clock.now >= @ask_at && (reason = @schedule.due)
        @ask_at = Clock.now + @pace
        start { @dumps.in_turn { dump } if @dumps.stands_for_others?(reason) }
      end
    end

    def due_at_exit?
      @dumping_for_growth || @schedule.due_at_exit?
    end

    # A process that has grown gets the dump that is under way, or one more, if that can be done by `deadline`.
    def finish(deadline)
      Threads.finish(@job, deadline - Clock.now) if @job
      return unless @schedule.due_at_exit? && Clock.now + @schedule.seconds < deadline

      Threads.within(deadline - Clock.now) { sleep 0.1 until @dumps.in_turn { dump(at_exit: true) } || Clock.now + @schedule.seconds > deadline }
    end

    def abandon
      @dumps.release
    end

    private

    def start(&job)
      @job = Threads.start { Errors.suppress(&job) }
    end

    def renew
      @renewed_at = Clock.now
      @searches = SEARCHES_A_DAY
      @chooser.renew
    end

    def in_a_peak?(watcher)
      return false unless watcher&.rising? && (rise = watcher.rise)

      rise.peak_like? && rise.seconds < [LONGEST_PEAK_PACES * @pace, Rise::LONGEST_UNNAMED_SECONDS].max
    end

    def dump(at_exit: false)
      began, is_written = Clock.now, false
      @dumping_for_growth = %i[growth containers].include?(@schedule.due)
      is_written = with_notice("no dump", "A dump was left out") { @dumps.dump(at_exit: at_exit) }
      true
    ensure
      @dumping_for_growth = false
      @schedule.taken(Clock.now - began, is_written: is_written)
    end

    def survey(is_hunted)
      began = Clock.thread_time
      with_notice("no census", "Large containers were not counted") do
        @timeline.add("census", work: Work.allocated_objects, containers: Work.apart(at_most: 1 << 60) { @growth.take_census })
      end
      @schedule.containers_grow(@growth.growing_since)
      @timeline.add("ledger", work: Work.allocated_objects, **Work.apart { Metrics.read_figures })
      record_activities
      search unless is_hunted
    ensure
      usual = ((Clock.now - @born) * SURVEY_AGE_SHARE).clamp(SURVEY_PACES.begin * @pace, SURVEY_PACES.end * @pace)
      share = SURVEY_SHARE_OF_TIME * [RecordingSettings::DEFAULT_PACE_SECONDS / @pace.to_f, 1].max
      @survey_at = Clock.now + [usual, (Clock.thread_time - began) / share].max
    end

    def record_activities
      totals = Work.apart { ActivityTotals.to_a.max_by(MAX_ACTIVITIES) { |total| total.values_at(:raised_bytes, :runs) } }
      @timeline.add("activities", totals: @activities = totals) unless totals.empty? || totals == @activities
    end

    def search
      addresses = (@growth.growing - @searched).first(CONTAINERS_A_SEARCH)
      return if addresses.empty? || @search&.alive? || @searches.zero? || !@dumps.stands_for_others?(:containers)

      @searches -= 1
      @searched = @searched.last(100) + addresses
      @search = Threads.start { with_notice("no tracking", "No line was searched for") { LineSearch.new(@timeline, @pace).run(addresses) } }
    end

    # Returns whether the block succeeded.
    def with_notice(code, consequence)
      yield
      true
    rescue StandardError => e
      Errors.log(e)
      @timeline.add("notice", code: code, text: "#{consequence}: #{Errors.without_data(e)}.#{" #{e.hint}" if Declined === e}") unless @noticed.include?(code)
      @noticed |= [code]
      false
    end
  end
  private_constant :RecordingJobs
end
