# frozen_string_literal: true

module Heapgraph
  # What the environment asks of a recording.
  class RecordingSettings
    DEFAULT_PACE_SECONDS = 10
    PACES = (0.1..3600).freeze
    DEFAULT_BYTES = 1_000_000_000
    MIN_BYTES = 1_000_000
    DURATION = /\A\s*(\d+(?:\.\d+)?)\s*(ms|s|m|h)?\s*\z/i.freeze
    UNIT_SECONDS = { nil => 1, "ms" => 0.001, "s" => 1, "m" => 60, "h" => 3600 }.freeze

    def self.wanted?
      !ENV["HEAPGRAPH_RECORD"].to_s.strip.empty?
    end

    # `pace` is the seconds between two readings. All other intervals of a recording are counted in paces.
    attr_reader :folder, :pace, :max_bytes, :keeps_values

    def initialize
      @folder = File.expand_path(ENV.fetch("HEAPGRAPH_RECORD"))
      @pace = read_pace
      @max_bytes = Sizes.setting("HEAPGRAPH_RECORD_SIZE") || DEFAULT_BYTES
      @keeps_values = ENV["HEAPGRAPH_RECORD_VALUES"] == "1"
      Sizes.setting("HEAPGRAPH_LIMIT")
      raise Declined.new("HEAPGRAPH_RECORD_SIZE is under 1MB", "Write it as 500MB or 2GB.") if @max_bytes < MIN_BYTES
    end

    private

    def read_pace
      text = ENV["HEAPGRAPH_RECORD_EVERY"].to_s.b
      return DEFAULT_PACE_SECONDS if text.strip.empty?

      number, unit = DURATION.match(text)&.captures
      seconds = number && (number.to_f * UNIT_SECONDS[unit&.downcase])
      PACES.cover?(seconds) ? seconds : raise(Declined.new("HEAPGRAPH_RECORD_EVERY is no time between 0.1s and 1h", "Write it as 10s or 1m."))
    end
  end
  private_constant :RecordingSettings
end
