# frozen_string_literal: true

require_relative "base"

module Heapgraph
  # Measures the most memory that a block takes at any moment, beyond what the process had before.
  #
  # RSS alone would miss a peak that fits in what an earlier test has freed. So a thread also weighs the live objects
  # whenever the block lets it run, which is at least ten times a second.
  class PeakCheck
    PAUSE_SECONDS = 0.01

    attr_reader :bytes

    # `limit` is a number of bytes, or a size such as "50MB".
    def initialize(limit, &block)
      raise ArgumentError, "a peak check needs a block" unless block

      @limit = Sizes.parse(limit) or raise ArgumentError, "#{limit.inspect} is not a size; write it as \"50MB\" or in bytes"
      @bytes = 0
      @gains = Hash.new(0)
      measure(&block)
    end

    def below?
      @bytes < @limit
    end

    def to_s
      line, = @gains.max_by(&:last)
      "The block took #{Sizes.text(@bytes)} at its peak, and the limit is #{Sizes.text(@limit)}.#{" It rose most at #{line}." if line}"
    end

    private

    def measure
      GC.start
      @live_before = ObjectSpace.memsize_of_all
      @rss_before = Memory.status[:rss_bytes] if Errors.suppress { File.write("/proc/self/clear_refs", "5") } # resets VmHWM
      @is_running = true
      tested = Thread.current
      sampler = Threads.start { sample(tested) while sleep(PAUSE_SECONDS) && @is_running }
      yield
      @bytes = [@bytes, rss_rise].max
    ensure
      @is_running = false
      sampler&.value
    end

    def rss_rise
      @rss_before ? Memory.status[:peak_rss_bytes] - @rss_before : 0
    end

    # Garbage is collected only when it might be taken for a new peak.
    def sample(thread)
      began = Clock.now
      frame = thread.backtrace_locations.to_a.find { |each| !Core.own_file?(each.path) && !RequestName::LIBRARY.match?(File.expand_path(each.path.to_s)) }
      Collection.run(full: false) if live_rise > [@bytes, @limit].max
      live = live_rise
      level = [rss_rise, live > @limit ? live : 0].max
      @gains["#{frame.path}:#{frame.lineno}"] += level - @bytes if frame && level > @bytes
      @bytes = [@bytes, level].max
      sleep Clock.now - began
    end

    def live_rise
      ObjectSpace.memsize_of_all - @live_before
    end
  end
end
