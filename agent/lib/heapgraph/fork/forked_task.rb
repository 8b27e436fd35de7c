# frozen_string_literal: true

module Heapgraph
  # Work that a forked copy does, and answers with one line. The wait for it always ends.
  #
  # A copy inherits the locks that others held at the fork, and nobody is left to release them. Ruby before 4.0 forks
  # without stopping its Ractors, early 3.3 without stopping its timer, and any Ruby without stopping native threads.
  class ForkedTask
    # How long each copy in turn has to show that it runs.
    START_SECONDS = [1, 1, 1, 1, 2, 4].freeze
    # Beside busy Ractors most copies lock up, so these quick tries come first.
    START_SECONDS_BESIDE_RACTORS = ([0.2] * 20).freeze
    # Longer than a copy can wait for an errand of its own.
    STILL_SECONDS = 20

    # `prepare` is called just before each fork, with the collector off. The copy keeps only `files` open.
    # It is given up after `seconds`, or as soon as `requester`, an IO, hangs up.
    def initialize(files, prepare: nil, seconds: nil, requester: nil)
      @files = files
      @prepare = prepare
      @seconds = seconds
      @requester = requester
    end

    # Returns the block's value as a line of text.
    def run(&work)
      waits = Ractors.running? ? START_SECONDS_BESIDE_RACTORS + START_SECONDS : START_SECONDS
      waits.each do |patience|
        answer = attempt(patience, &work)
        return answer if answer
      end
      raise Error, "#{waits.size} forked copies in a row locked up at their start, probably on a lock that " \
                   "another thread or Ractor held; try again when the process is less busy"
    end

    private

    # Returns nil if the copy never began, so that the files are untouched and another copy can have them.
    def attempt(patience)
      answers, from_copy = IO.pipe
      orders, to_copy = IO.pipe
      # Pausing also finishes a pending sweep. A copy that swept would close connections that it shares with the application.
      copy = GcPause.while_paused do
        @prepare&.call
        Fork.start(keep: [*@files, from_copy, orders]) do
          from_copy.puts
          from_copy.puts(yield) if orders.gets("\n")
        end
      end
      from_copy.close
      return unless heard?(answers, patience)
      return if answers.eof? && Ractors.running? # Ruby may also abort a copy that inherits a lock

      line_from(answers)
      to_copy.puts
      wait_for(copy, answers)
      answer = line_from(answers)
    ensure
      [answers, from_copy, orders, to_copy].each { |io| io&.close }
      Errors.suppress { Process.kill(:KILL, copy) } if copy && !answer
      Errors.suppress { Process.wait(copy) } if copy # the application may have reaped it
    end

    def line_from(answers)
      answers.gets("\n", chomp: true) or raise Error, "the forked copy died, perhaps for lack of memory"
    end

    def heard?(answers, seconds)
      readable, = IO.select([answers, @requester].compact, nil, nil, seconds)
      return false unless readable

      readable.include?(answers) or raise Error, "the dump was abandoned"
    end

    def wait_for(copy, answers)
      waited = still = 0
      used = nil
      until heard?(answers, 1)
        before = used
        used = Errors.suppress { processor_time_if_idle(copy) }
        still = used && used == before ? still + 1 : 0
        raise Error, "the forked copy locked up, and stood still for #{still} seconds; try again" if still == STILL_SECONDS
        raise Error, "the forked copy took over #{waited} seconds" if (waited += 1) == @seconds
      end
    end

    # Only Linux tells. A copy whose file is a full pipe is not idle: it waits for a slow reader.
    def processor_time_if_idle(copy)
      state, *figures = File.binread("/proc/#{copy}/stat").rpartition(") ").last.split(" ")
      figures[10, 2] if state == "S" && @files.all? { |file| IO.select(nil, [file], nil, 0) }
    end
  end
  private_constant :ForkedTask
end
