# frozen_string_literal: true

module Heapgraph
  # Seconds that an application's tests cannot freeze, as they can Time.now.
  module Clock
    def self.now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end

    def self.thread_time
      Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
    end

    def self.epoch
      Process.clock_gettime(Process::CLOCK_REALTIME)
    end

    def self.timestamp
      Time.at(epoch).utc.strftime("%FT%T.%LZ")
    end
  end
  private_constant :Clock
end
