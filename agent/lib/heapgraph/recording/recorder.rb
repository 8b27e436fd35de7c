# frozen_string_literal: true

module Heapgraph
  # Records one process for as long as it lives. Its own thread only writes readings and rises, so that it is never
  # behind. What takes longer runs on a second thread, one job at a time.
  class Recorder
    LONGEST_SLEEP_SECONDS = 1
    SNAPSHOT_SLEEP_SECONDS = 0.1
    MOVED_SHARE = 0.02 # of RSS: a reading is written out of turn when it has moved this far
    RETRY_PACES = 30 # after the folder could not be written
    # A stop must not outlast the ten seconds that Docker allows.
    EXIT_SECONDS = 7
    # A fork has loaded the application anew if it has this share more files than it inherited.
    RELOADED_SHARE = 0.2

    attr_reader :pid, :release

    def initialize(settings, parent: nil)
      @settings = settings
      @pace = settings.pace
      @pid = Process.pid
      @is_fork = !parent.nil?
      @release = parent&.release
      @inherited_files = $LOADED_FEATURES.size
      @command = Identity.command
      # A server may fork for each job, and those that are over in a moment would only fill the folder.
      @begin_at = Clock.now + (@is_fork ? @pace : [@pace, 1].min)
      @read_at = 0
      @schedule = DumpSchedule.new(@pace)
      @jobs = RecordingJobs.new(settings, @schedule, "#{@command}#{"-fork" if @is_fork}".gsub(/\W+/, "_")[0, 63])
      @watcher = PeakWatcher.join(:recording)
      @rises = @watcher && RiseLog.new(@watcher)
      @timeline = @lock = @thread = @room = nil
      @rss = @rss_at_room = 0
      @is_checked = @is_paused = @has_failed = false
    end

    # Ruby ends this thread after every `at_exit`, in which whole servers may run. So that is the time for the last word.
    def start
      @thread = Threads.start do
        loop do
          step
          sleep pause unless @rises&.news? && @timeline
          Deadlock.step_aside
        end
      ensure
        @is_checked ? note_ending("exited") : check_at_exit
      end
      @watcher&.listener = @thread
      Thread.pass until @thread.stop? # as for the Listener's thread
    end

    def step
      check_folder.then { @is_checked = true } unless @is_checked
      begin_folder if !@timeline && (Clock.now >= @begin_at || (@rises&.news? && !@has_failed))
      return unless @timeline

      Work.apart(at_most: 100_000) { @rises.write_to(@timeline) } if @rises&.news?
      read
      @jobs.start_next(@watcher) unless @is_paused
    rescue Errno::ENOENT => e # somebody has deleted the folder
      give_up(e, @timeline ? 1 : RETRY_PACES)
    rescue SystemCallError, Declined => e
      @timeline ? stall(e) : give_up(e, RETRY_PACES)
    rescue StandardError => e
      Errors.log(e)
      sleep @pace
    end

    def note_ending(ending)
      @is_paused = ending != "running"
      @timeline&.at_once do
        Errors.suppress { @rises&.write_to(@timeline, is_last: true) }
        write_reading(Memory.status)
        @timeline.add("end", ending: ending)
      end
    end

    # A supervisor that loses patience meanwhile has not killed it for its memory, so the last word comes first.
    def dump_at_exit
      return unless @timeline && @jobs.due_at_exit?

      note_ending("exited")
      @jobs.finish(Clock.now + EXIT_SECONDS)
      note_ending("running")
    end

    # In a forked child, which must not keep its parent's locks.
    def abandon
      @lock&.release
      @timeline&.close
      @jobs.abandon
    end

    private

    def pause
      return SNAPSHOT_SLEEP_SECONDS if @timeline && @watcher&.waiting_rises&.any?

      ((@timeline ? @read_at : @begin_at) - Clock.now).clamp(0.01, LONGEST_SLEEP_SECONDS)
    end

    # Only the folder itself is made. If its parent is missing, so is the volume, and the recording would be lost.
    def check_folder
      Dir.mkdir(@settings.folder, 0o700) unless File.directory?(@settings.folder)
      raise Errno::EACCES unless File.writable?(@settings.folder)
    rescue Errno::EEXIST # another process was quicker, or it is a file
      raise Errno::ENOTDIR unless File.directory?(@settings.folder)
    end

    # Even a program that is over in a moment is told that it could not have recorded.
    def check_at_exit
      check_folder
    rescue SystemCallError => e
      Recording.warn_once(e)
    end

    def begin_folder
      check_folder
      @release = nil if @is_fork && $LOADED_FEATURES.size > @inherited_files * (1 + RELOADED_SHARE)
      prepare_in_copy
      Dir.mkdir(folder = File.join(@settings.folder, ProcessFolder.new_name), 0o700)
      (@lock = Lock.new(File.join(folder, ProcessFolder::LOCK_NAME))).take
      timeline = Timeline.new(folder, @settings, {
                                pid: @pid, command: @command, host: Identity.host, release: @release, is_fork: @is_fork, pace: @pace,
                                inode: File.stat(folder).ino, **Identity.of_process
                              })
      @jobs.begin(folder, @timeline = timeline)
      File.write(File.join(folder, ".gitignore"), "*\n", perm: 0o600)
    rescue SystemCallError
      Errors.suppress { ProcessFolder.remove_unused(folder) } if folder && !@timeline
      raise
    end

    # Makes room, and finds the release. Near its memory limit a process cannot fork, and then its last moments matter most.
    def prepare_in_copy
      return if (MemoryLimit.new.room&.bytes || Float::INFINITY) < Dump::COPY_BYTES

      release = ForkedTask.new([], seconds: Memory::TIMEOUT_SECONDS).run do
        DiskBudget.new(@settings).make_room_for_timeline
        Errors.suppress { Identity.release } unless @release
      end
      @release = release unless release.empty?
    rescue Declined
      raise
    rescue Error, NotImplementedError, Errno::ENOMEM, Errno::EAGAIN => e
      Errors.log(e)
    end

    def read
      is_due = Clock.now >= @read_at
      return unless (is_due || @watcher&.rising?) && !@is_paused

      Work.apart(at_most: 300) do
        status = Memory.status
        take_stock(status[:rss_bytes].to_i) if is_due
        write_reading(status) if is_due || (status[:rss_bytes] - @rss).abs >= @rss * MOVED_SHARE
      end
      Work.apart(at_most: 100_000) { @timeline.thin } if is_due
    end

    def take_stock(rss)
      @read_at = Clock.now + @pace
      @timeline.check_exists
      @lock.take
      @room, @rss_at_room = MemoryLimit.new.room, rss
      @schedule.note(rss, @room&.bytes, Work.allocated_objects)
    end

    # The limit covers more than this process, so its use is recorded too. The machine's counts only when that is nearly full.
    def write_reading(status)
      @rss = status[:rss_bytes].to_i
      limit = { limit_bytes: @room.limit, used_bytes: [@room.used + @rss - @rss_at_room, 0].max } if @room&.binding?
      @timeline.add("reading", work: Work.allocated_objects, **status.slice(:rss_bytes, :peak_rss_bytes), **limit.to_h)
    end

    # The disk is full or read-only for now. The next reading tries again.
    def stall(error)
      Recording.warn_once(error)
      sleep SNAPSHOT_SLEEP_SECONDS
    end

    def give_up(error, paces)
      Recording.warn_once(error) unless @timeline
      @lock&.release
      @timeline&.close
      @has_failed = @is_checked = true
      @timeline = nil
      @watcher&.snapshots_wanted = 0 unless PeakWatcher.hunted?
      @begin_at = Clock.now + (paces * @pace)
    end
  end
  private_constant :Recorder
end
