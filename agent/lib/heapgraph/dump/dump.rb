# frozen_string_literal: true

module Heapgraph
  # One dump and its names, written to two open files.
  class Dump
    ONE_AT_A_TIME = Mutex.new
    # These Rubies let other threads run while they write to a file, and crash if one changes the object being written.
    YIELDS_WHILE_WRITING = ("3.0"..."3.4").cover?(RUBY_VERSION)

    def initialize(heap_file, names_file)
      @heap_file = heap_file
      @names_file = names_file
    end

    # A forked dump is abandoned as soon as `requester`, an IO, hangs up.
    def take(gc:, fork:, requester: nil)
      raise Error, "another dump is being written" unless (locked = ONE_AT_A_TIME.try_lock)

      GC.start if gc
      # Running Ractors do not wait for Ruby's lock, so only a copy of the process holds still.
      @forked = fork || Ractors.running?
      @forked ? write_in_copy(requester) : write_in_process
    ensure
      ONE_AT_A_TIME.unlock if locked
    end

    private

    # What the process says of itself, as the sidecar's second line. It is read before the fork.
    def header
      now = Time.at(Process.clock_gettime(Process::CLOCK_REALTIME)) # a test may have frozen Time.now
      stat = GC.stat
      {
        pid: Process.pid, time: now.utc.strftime("%FT%T.%LZ"), ruby_version: RUBY_VERSION,
        gc_count: stat[:count], compact_count: stat[:compact_count], mode: @forked ? "fork" : "in-process",
        allocated_objects: stat[:total_allocated_objects], has_object_keys: true,
        forking_thread: Core.address(Thread.current),
        agent_threads: Threads.own.map { |thread| Core.address(thread) }, **Tracing.facts,
        **(@forked ? Memory.resident : Memory.figures(fork: false))
      }
    end

    def write
      # Arrays of 1 to 12 elements at addresses in random order tie the names to this very dump.
      witnesses = (1..12).to_a.shuffle(random: Random.new).map { |length| Array.new(length) }.sort_by(&:size)
      write_heap
      Tracing.stop if @forked
      @header[:witnesses] = witnesses.map { |witness| Core.address(witness.clear) }
      write_names(ObjectSpace.each_object.to_a)
    end

    def write_heap
      if YIELDS_WHILE_WRITING && !@forked
        @heap_file.write(text = ObjectSpace.dump_all(output: :string))
      else
        ObjectSpace.dump_all(output: @heap_file)
      end
      @heap_file.close
    rescue IOError
      @heap_file.syswrite("\n") # from 3.4 a failed write is only a "full buffer"; this raises the cause
      raise
    ensure
      text&.clear
    end

    # `objects` keeps everything in the dump alive, so no address is reused, and the collector can run again
    # to free the garbage that writing names makes.
    def write_names(objects)
      compacting = Errors.suppress { GC.auto_compact }
      GC.auto_compact = false if compacting
      # A fork leaves other Ractors half freed, and collecting them crashes.
      @forked ? @header[:ractors] || GC.enable : GcPause.resume
      Names.new(@names_file).write(@header, objects)
      @names_file.close
      raise Error, "the heap was compacted meanwhile" if GC.stat[:compact_count] != @header[:compact_count]
    ensure
      objects.clear
      GC.auto_compact = true if compacting
    end

    def write_in_process
      GcPause.while_paused do
        @header = header
        write
      end
    end

    def write_in_copy(requester)
      errand = ForkedTask.new([@heap_file, @names_file], prepare: -> { @header = header }, requester: requester)
      failure = errand.run do
        @header.merge!(Memory.breakdown_from_copy(@header[:pid], thorough: true))
        write
        ""
      rescue Exception => e
        Errors.describe(e)
      end
      raise Error, failure unless failure.empty?
    end
  end
  private_constant :Dump
end
