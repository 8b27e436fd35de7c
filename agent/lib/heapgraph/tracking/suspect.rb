# frozen_string_literal: true

module Heapgraph
  # One suspect that is being tracked: the size of its holders, and the probes that see them grow.
  class Suspect
    MAX_PROBES = 24
    EVENT_SECONDS = 2e-6 # what a probe takes for one event, besides measuring

    attr_reader :size_probe, :sampler, :probes, :watched

    def initialize
      @size_probe = SizeProbe.new
      @sampler = InsertionSampler.new(@size_probe)
      @probes = []
      @watched = []
      @measuring_seconds = 0
      @seen = Hash.new(0).compare_by_identity
    end

    def sample_at(places)
      @sampler = AllocationSampler.new(places)
    end

    def sample_evals(addresses)
      @sampler = EvalSampler.new(addresses)
    end

    def size
      start = Clock.thread_time
      Errors.suppress { @size_probe.size }
    ensure
      seconds = Clock.thread_time - start
      @measuring_seconds = @measuring_seconds.zero? ? seconds : [@measuring_seconds, seconds].min
    end

    # Returns how many probes were added. A nil among `codes` stands for all that is compiled from now on.
    def watch(codes)
      (codes.uniq - @watched).first(MAX_PROBES).count do |code|
        @watched << code if code
        Errors.suppress { @probes << Probe.new(code, @sampler) }
      end
    end

    # The seconds that each probe has taken from the application since the last call, as an estimate.
    def costs
      @probes.to_h do |probe|
        events = probe.events - @seen[probe]
        @seen[probe] += events
        [probe, events * (EVENT_SECONDS + @measuring_seconds)]
      end
    end

    def unwatch(probes = @probes)
      leaving = @probes & probes
      # If the probe on the adding line went alone, the probes in its callers would blame their own lines.
      leaving = @probes if leaving.any? { |probe| probe.samples.positive? }
      @probes -= leaving
      Probe.remove(leaving) unless leaving.empty?
    end
  end
  private_constant :Suspect
end
