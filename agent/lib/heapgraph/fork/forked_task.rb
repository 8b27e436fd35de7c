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
    # Longer than a copy can wait for a task of its own to start.
    STILL_SECONDS = 20
    LEAVE_SECONDS = 1

    class << self
      # In a copy: the pipe that becomes readable once its parent wants it gone.
      attr_accessor :dismissal
    end

    # The copy keeps only `files` open, and is given up after `seconds`, or as soon as `requester`, an IO, hangs up.
    # `prepare` is called just before each fork, with the collector off, `forked` after it, and `begun` once a copy runs.
    # `watch` is called with the copy's pid while it works. It gives the seconds until its next call, or raises to end the copy.
    def initialize(files, prepare: nil, forked: nil, begun: nil, watch: nil, seconds: nil, requester: ForkedTask.dismissal)
      @files = files
      @prepare = prepare
      @forked = forked
      @begun = begun
      @seconds = seconds
      @requester = requester
      @watch = watch
    end

    # Returns the block's value as a line of text, or raises its error.
    def run(&work)
      timeouts = Ractors.running? ? START_SECONDS_BESIDE_RACTORS + START_SECONDS : START_SECONDS
      timeouts.each do |timeout|
        answer = attempt(timeout, &work)
        return value_of(answer) if answer
      end
      raise Error, "#{timeouts.size} forked copies in a row locked up at their start, probably on a lock that " \
                   "another thread or Ractor held; try again when the process is less busy"
    end

    private

    # Returns nil if the copy never began, so that the files are untouched and another copy can have them.
    def attempt(timeout, &work)
      answers, from_copy = IO.pipe
      orders, to_copy = IO.pipe
      traps = ChildSignal.traps
      # Pausing also finishes a pending sweep. A copy that swept would close connections that it shares with the application.
      copy = GcPause.while_paused do
        @prepare&.call
        Fork.start(keep: [*@files, from_copy, orders]) { serve(orders, from_copy, &work) }
      end
      from_copy.close
      @awaited = [answers, @requester].compact
      @forked&.call
      return unless heard?(answers, timeout)
      return if answers.eof? && Ractors.running? # Ruby may also abort a copy that inherits a lock

      ChildSignal.report(was_handled: (has_begun = line_from(answers)) == "true", traps: traps)
      ChildSignal.expect(copy) unless Fork.copy?
      to_copy.write("\n")
      @begun&.call
      wait_for(copy, answers)
      line_from(answers)
    ensure
      Errors.suppress { dismiss(copy, to_copy, has_begun && answers) } if copy
      [answers, from_copy, orders, to_copy].each { |io| io&.close }
    end

    # After a failure the copy leaves at once, since memory may be short.
    def serve(orders, answers)
      answers.write("#{ChildSignal.is_handled}\n")
      return unless orders.read(1)

      ForkedTask.dismissal = orders
      answers.write("value\t#{yield}\n")
      orders.read(1)
    rescue Declined => e
      answers.write("declined\t#{e.message}\t#{e.hint}\n")
    rescue Exception => e
      Errors.log(e)
      answers.write("error\t#{Errors.without_data(e)}\n")
    end

    def value_of(answer)
      kind, text = answer.split("\t", 2)
      raise Declined.new(*text.split("\t", 2)) if kind == "declined"
      raise Error, text if kind == "error"

      text
    end

    # A copy that is asked to leave first ends its own copies. As orphans they would fall to the application, if that has pid 1.
    def dismiss(copy, orders, answers)
      unless Fork.copy? || Children.ended?(copy)
        ChildSignal.expect(copy) # a copy that never began has not been expected yet
        orders.write("\n") if answers
        answers.read_nonblock(1024, exception: false) if answers && IO.select([answers], nil, nil, LEAVE_SECONDS)
      end
      Fork.kill(copy) unless Children.ended?(copy)
      Children.reap(copy)
    end

    def line_from(answers)
      answers.gets("\n", chomp: true)&.b or raise Error, "the forked copy died, perhaps for lack of memory"
    end

    def heard?(answers, seconds)
      readable, = IO.select(@awaited, nil, nil, seconds)
      return false unless readable

      readable.include?(answers) or raise Error, "the dump was abandoned"
    end

    def wait_for(copy, answers)
      began = moved = looked = Clock.now
      used = nil
      until heard?(answers, @watch&.call(copy) || 1)
        next if Clock.now - looked < 1

        looked = Clock.now
        before, used = used, Work.apart(at_most: 100) { processor_time_if_idle(copy) }
        moved = looked unless used && used == before
        raise Error, "the forked copy locked up, and stood still for #{STILL_SECONDS} seconds; try again" if looked - moved >= STILL_SECONDS
        raise Error, "the forked copy took over #{@seconds} seconds" if @seconds && looked - began >= @seconds
      end
    end

    # A copy whose file is a full pipe is not idle: it waits for a slow reader.
    def processor_time_if_idle(copy)
      state, *figures = Linux.stat(copy)
      figures[10, 2] if state == "S" && @files.all? { |file| IO.select(nil, [file], nil, 0) }
    end
  end
  private_constant :ForkedTask
end
