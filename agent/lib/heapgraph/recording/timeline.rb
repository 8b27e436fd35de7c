# frozen_string_literal: true

module Heapgraph
  # The time line of one recorded process. Each record is appended at once, and the middle is thinned as the file grows.
  class Timeline
    FILE_NAME = "timeline.jsonl"
    FORMAT = 1
    MAX_BYTES = 512 << 10
    THINNED_FROM_BYTES = 128 << 10
    LABEL_TEXT = /("label at [^"]*?)\\u0009[^"]*"/n.freeze

    # No process takes more than a small share of a small budget. A write past the limit on file sizes would kill it.
    def self.max_bytes(budget)
      [budget / 32, Process.getrlimit(:FSIZE).first / 2, MAX_BYTES].min
    end

    def initialize(folder, settings, start)
      @path = File.join(folder, FILE_NAME)
      @keeps_values = settings.keeps_values
      @max_bytes = Timeline.max_bytes(settings.max_bytes)
      @thin_at = [THINNED_FROM_BYTES, @max_bytes / 2].min
      @is_cut = @is_thinning = false
      @writers = []
      File.open(@path, File::WRONLY | File::CREAT | File::EXCL, 0o600) do |file|
        @bytes = file.binmode.write(line("start", format: FORMAT, source: "recording", **start))
      end
    end

    # The file is opened for each record, since the application may close any descriptor and reuse its number.
    def add(kind, **fields)
      @writers << Thread.current
      sleep 0.001 while @is_thinning
      text = "#{"\n" if @is_cut}#{Work.apart(at_most: 10_000) { line(kind, **fields) }}"
      return if @bytes + text.bytesize > @max_bytes && kind != "end"

      written = File.open(@path, File::WRONLY | File::APPEND | File::NOFOLLOW) { |file| file.binmode.write(text) }
      @bytes += written
      @is_cut = false
    rescue SystemCallError
      @is_cut = true
      raise
    ensure
      @writers.delete(Thread.current)
    end

    # A reader sees the old file or the new. While another thread appends, this is left to the next call.
    def thin
      return if @bytes < @thin_at

      @is_thinning = true
      return if @writers.any?

      text = Thinning.new(File.binread(@path)).within(@max_bytes / 3)
      File.open("#{@path}.part", File::WRONLY | File::CREAT | File::TRUNC | File::NOFOLLOW, 0o600) { |file| file.binmode.write(text) }
      File.rename("#{@path}.part", @path)
      @bytes = text.bytesize
      @thin_at = [@thin_at, 2 * @bytes].max.clamp(0, @max_bytes * 2 / 3)
    ensure
      @is_thinning = false
    end

    private

    def line(kind, **fields)
      json = Json.generate(kind: kind, time: Clock.epoch, **fields.compact).b
      "#{(@keeps_values ? json : json.gsub(LABEL_TEXT, '\1"')).force_encoding(Encoding::UTF_8).scrub}\n"
    end
  end
  private_constant :Timeline
end
