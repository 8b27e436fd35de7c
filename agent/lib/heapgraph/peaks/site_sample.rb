# frozen_string_literal: true

module Heapgraph
  # Where the memory of one step of a rise is allocated. The watcher runs only when the application lets go of Ruby's lock,
  # so the stack of a thread that works in short bursts shows where it waits, and not the line before that took the memory.
  class SiteSample
    LONGEST_SECONDS = 0.5
    MAX_RECORDS = 30_000
    MAX_STEP_OBJECTS = 100_000
    MAX_SITES = 5
    NATIVE_SHARE = 0.1
    ROOM_FACTOR = 4 # times RSS

    # Each is [file, line, share of the step].
    attr_reader :sites

    def initialize(level)
      @level = level
      @sites = []
      @began = Clock.now
      @allocated = GC.stat(:total_allocated_objects)
      @is_open = Errors.suppress { open }
    end

    # Called at each look. A copy goes through the heap, so the application only pauses for the fork.
    def step(level)
      return unless @is_open

      gain = level - @level
      is_late = Clock.now - @began > LONGEST_SECONDS || GC.stat(:total_allocated_objects) - @allocated > MAX_RECORDS
      return unless is_late || gain >= Rise::MIN_GAIN_BYTES
      return close unless gain.positive?

      @is_open = false
      Threads.start { measure(gain) }
    end

    def close
      Tracing.stop_for(self) if @is_open
      @is_open = false
    end

    private

    # Nothing can stop the tracer within one call of C, such as parsing a document. So there must be room for a bad case.
    def open
      MemoryLimit.new.require_memory(ROOM_FACTOR * @level, "sampling allocation sites")
      Tracing.start_for(self)
    end

    def measure(gain)
      return unless Tracing.on_for?(self)

      answer = ForkedTask.new([], forked: -> { Tracing.stop_for(self) }, seconds: Memory::TIMEOUT_SECONDS).run { largest_sites(gain).join("\0") }
      @sites = answer.split("\0").each_slice(3).map { |file, line, bytes| [file, line.to_i, bytes.to_f / gain] }
    ensure
      Tracing.stop_for(self)
    end

    # Where Ruby's objects explain little of the gain, it is put down to each site that makes wrappers of C data.
    def largest_sites(gain)
      ObjectSpace.trace_object_allocations_stop
      bytes, wrappers = Hash.new(0), Hash.new(0)
      ObjectSpace.each_object do |object|
        file = ObjectSpace.allocation_sourcefile(object)
        next if file.nil? || Core.own_file?(file) || file.match?(/\A<internal:|\n/)

        bytes[site = [file, ObjectSpace.allocation_sourceline(object)]] += ObjectSpace.memsize_of(object)
        wrappers[site] += 1 if wrapper?(object)
      end
      return bytes.max_by(MAX_SITES, &:last) if wrappers.empty? || bytes.values.sum > gain * NATIVE_SHARE

      wrappers.max_by(MAX_SITES, &:last).map { |site, _| [site, gain] }
    end

    # Ruby's own classes have no source.
    def wrapper?(object)
      Errors.suppress { Object.const_source_location(Introspection.class_name(object)).any? } &&
        ObjectSpace.dump(object).include?('"type":"DATA"')
    end
  end
  private_constant :SiteSample
end
