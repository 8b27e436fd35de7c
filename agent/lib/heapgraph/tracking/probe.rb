# frozen_string_literal: true

module Heapgraph
  # A TracePoint on one method or block. All other code runs at full speed, and nothing stays once it is off.
  # Without `code`, it is told of each compilation instead, which rewrites no instruction either.
  class Probe
    UNINTERRUPTED = { Object => :never }.freeze
    WAITS_FOR_THREADS = 50
    EVENTS_IN_CODE = %i[call b_call line return b_return].freeze

    attr_reader :events, :samples

    # Ruby up to 3.1.2 frees a method's hooks under a thread that is inside a hook, so wait for it to leave.
    def self.remove(probes)
      probes.each(&:mute)
      WAITS_FOR_THREADS.times do
        sleep 0.001
        break if (Thread.list - [Thread.current]).none? { |thread| inside?(thread) }
      end
      probes.each(&:disable)
    end

    def self.inside?(thread)
      thread.backtrace_locations(0, 1)&.any? { |frame| Core.own_file?(frame.path) }
    end

    def initialize(code, sampler)
      @events = @samples = 0
      @muted = false
      # Interrupts are deferred, so that the rescue cannot swallow a Timeout that was meant for the application.
      @trace = TracePoint.new(*(code ? EVENTS_IN_CODE : :script_compiled)) do |trace|
        next if @muted

        @events += 1
        Thread.handle_interrupt(UNINTERRUPTED) do
          before = sampler.count
          Work.apart { sampler.notice(trace) }
          @samples += sampler.count - before
        rescue StandardError, SystemStackError => e
          mute
          Errors.log(e)
        end
      end
      @trace.enable(target: code)
    end

    def mute
      @muted = true
    end

    def disable
      @trace.disable
    end
  end
  private_constant :Probe
end
