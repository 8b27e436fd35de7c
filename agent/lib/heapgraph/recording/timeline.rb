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
      @last_writer = nil
      @bytes = 0
      @descriptor = open(@path, File::CREAT | File::EXCL)
      add("start", format: FORMAT, source: "recording", **start)
    end

    def add(kind, **fields)
      @writers << Thread.current
      sleep 0.001 while @is_thinning
      text = "#{"\n" if @is_cut}#{Work.apart(at_most: 10_000) { line(kind, **fields) }}"
      append(text) if @bytes + text.bytesize <= @max_bytes || kind == "end"
    ensure
      @writers.delete(Thread.current)
    end

    # The block's records do not wait for Ruby's lock, as beside busy threads that would delay an exit by seconds.
    def at_once
      @last_writer = Thread.current
      yield
    ensure
      @last_writer = nil
    end

    def check_exists
      File.stat(@path)
    end

    # A reader sees the old file or the new. While another thread appends, this is left to the next call.
    def thin
      return if @bytes < @thin_at

      @is_thinning = true
      replace(Thinning.new(File.binread(@path)).within(@max_bytes / 3)) if @writers.empty?
    ensure
      @is_thinning = false
    end

    def close
      @descriptor.close
    end

    private

    def open(path, flags)
      Descriptor.new(File.open(path, File::WRONLY | File::APPEND | File::NOFOLLOW | flags, 0o600))
    end

    # The file stays open, so that a process which drops its privileges can still write. A daemon may close it, though.
    def append(text)
      @descriptor = open(@path, 0) unless @descriptor.ours?
      written = @last_writer == Thread.current ? Linux.write(@descriptor.io, text) : @descriptor.io.syswrite(text)
      @bytes += written
      raise Errno::ENOSPC if (@is_cut = written < text.bytesize)
    end

    def replace(text)
      other = open("#{@path}.part", File::CREAT | File::TRUNC)
      raise Errno::ENOSPC if other.io.syswrite(text) < text.bytesize

      Thread.handle_interrupt(Linux::UNINTERRUPTED) do
        File.rename("#{@path}.part", @path)
        @descriptor, other = other, @descriptor
        @bytes = text.bytesize
      end
      @thin_at = [@thin_at, 2 * @bytes].max.clamp(0, @max_bytes * 2 / 3)
    ensure
      other&.close
    end

    def line(kind, **fields)
      json = Json.generate(kind: kind, time: Clock.epoch, **fields.compact).b
      "#{(@keeps_values ? json : json.gsub(LABEL_TEXT, '\1"')).force_encoding(Encoding::UTF_8).scrub}\n"
    end
  end
  private_constant :Timeline
end
