# frozen_string_literal: true

module Heapgraph
  # One dump and its names, written to two open files.
  class Dump
    ONE_AT_A_TIME = Mutex.new
    # These Rubies let other threads run while they write to a file, and crash if one changes the object being written.
    YIELDS_WHILE_WRITING = ("3.0"..."3.4").cover?(RUBY_VERSION)
    TEXT_BYTES_PER_OBJECT = 300
    # The garbage that a copy may make: a share of RSS, or less where memory is short, which makes the dump slower.
    GARBAGE_SHARE = 1 / 32.0
    MIN_GARBAGE_BYTES = 1 << 20
    # What any copy needs besides: the pages that Ruby touches to run it, and its page tables.
    COPY_BYTES = 4 << 20
    PAGE_TABLE_SHARE = 1 / 128.0

    # `max_bytes` bounds the dump's file. `memory_limit` is a HEAPGRAPH_LIMIT from outside the process.
    # In the place of files, a forked dump may have a `destination` that opens those for `stem`, as DumpFiles does.
    def initialize(heap_file, names_file, max_bytes: nil, memory_limit: nil, destination: nil, stem: nil)
      @destination = destination
      @stem = stem
      @heap_file = heap_file
      @names_file = names_file
      @max_bytes = max_bytes
      @limit = MemoryLimit.new(memory_limit)
      @stack_roots = nil
    end

    # As its sidecar has it.
    def time
      @header[:time]
    end

    # A forked dump is abandoned as soon as `requester`, an IO, hangs up. The block is called once a copy is at work.
    def take(gc:, fork:, requester: nil, &begun)
      unless (locked = ONE_AT_A_TIME.try_lock)
        raise Declined.new("another dump is being written", "Wait until the other heapgraph command has ended.")
      end

      # Running Ractors do not wait for Ruby's lock, so only a copy of the process holds still.
      @forked = fork || Ractors.running?
      @forked ? check_room_for_copy : check_room_in_process
      Tracing.budget&.hold
      Collection.run(full: true) if (@may_collect = gc)
      @forked ? write_in_copy(requester, begun) : write_in_process
    ensure
      let_go if locked
      ONE_AT_A_TIME.unlock if locked
    end

    private

    def check_room_for_copy
      @rss_bytes = Memory.status[:rss_bytes].to_i
      fixed = COPY_BYTES + (@rss_bytes * PAGE_TABLE_SHARE) + (@destination&.memory_bytes || 0)
      @limit.require_memory(fixed + (2 * MIN_GARBAGE_BYTES), "a forked dump")
      spare = @limit.room&.then { |room| (room.bytes - fixed) / 4 }
      @garbage_bytes = [[[@rss_bytes * GARBAGE_SHARE, COPY_BYTES].max, spare].compact.min, MIN_GARBAGE_BYTES].max
    end

    # The list of all objects, and room on the heap for the garbage of naming them, come to about a slot each.
    def check_room_in_process
      per_object = YIELDS_WHILE_WRITING ? TEXT_BYTES_PER_OBJECT : 40
      @limit.require_memory(GC.stat(:heap_live_slots) * per_object, "an in-process dump on Ruby #{RUBY_VERSION}",
                          "Leave out --in-process: a forked dump needs far less.")
    end

    # What the process says of itself is read just before the fork. The stacks come last, since reading a file lets threads run.
    def prepare
      memory = @forked ? Memory.resident : Memory.figures(fork: false)
      stat = GC.stat
      @header = {
        pid: Process.pid, time: Clock.timestamp, ruby_version: RUBY_VERSION,
        gc_count: stat[:count], compact_count: stat[:compact_count], mode: @forked ? "fork" : "in-process",
        allocated_objects: Work.allocated_objects, has_object_keys: true,
        forking_thread: Core.address(Thread.current),
        agent_threads: Threads.own.map { |thread| Core.address(thread) }, **Tracing.facts, **memory
      }
      @stack_roots = Work.apart(at_most: 1 << 60) { StackRoots.new }
    end

    # Once the heap has been copied or written, the application's objects may die again.
    def let_go
      @stack_roots&.release
      Tracing.budget&.release
    end

    def write_in_process
      GcPause.while_paused do
        prepare
        sidecar = begin_sidecar { write_heap }
        write_names_in_process(sidecar, ObjectSpace.each_object.to_a)
      end
    end

    # The copy itself only watches the memory limit, which the application's busy threads could keep this thread from doing.
    def write_in_copy(requester, begun)
      watch = PageReuse.new(@rss_bytes) if @may_collect
      callbacks = { prepare: -> { prepare }, forked: -> { let_go }, begun: begun, watch: watch }
      ForkedTask.new([@heap_file, @names_file].compact, **callbacks, requester: requester).run { write_as_copy }
    ensure
      watch&.close
    end

    def write_as_copy
      return write_files unless @destination

      @header[:redacted] = @destination.redacts?
      @limit.set_aside(@destination.memory_bytes, "compressing a dump")
      @destination.write(@stem) do |*opened|
        @heap_file, @names_file, @max_bytes = opened
        write_files
      end
    end

    def write_files
      Process.setrlimit(:FSIZE, [@max_bytes, Process.getrlimit(:FSIZE).first].min) if @max_bytes
      # The tracer's table stays as it is. Stopping it spares the copy a record for each object that it makes.
      ObjectSpace.trace_object_allocations_stop if Tracing.on?
      sidecar = begin_sidecar do
        in_further_copy { write_heap } # first, as it copies most pages, and the application has copied few so far
        @heap_file.close
        measure_memory
      end
      write_names_in_batches(sidecar)
      sidecar.finish
    end

    def measure_memory
      @header.merge!(Memory.breakdown_from_copy(@header[:pid], thorough: true, limit: @limit))
    end

    # Fiddle gives an address in a tenth of the time, and makes no garbage. Malloc's figures prove that it loads.
    def write_names_in_batches(sidecar)
      has_fiddle = @header[:allocator] && Errors.suppress { Malloc.load_fiddle.then { true } }
      Errors.suppress { Malloc.trim } if has_fiddle
      addresses = has_fiddle ? Fiddle.method(:dlwrap) : Core.method(:address)
      Batches.new(sidecar, @garbage_bytes, addresses, &method(:in_further_copy)).write
    end

    def in_further_copy
      ForkedTask.new([@heap_file, @names_file].reject(&:closed?), watch: @limit.method(:watch)).run do
        yield
      rescue Errno::EFBIG
        raise Declined.new("the dump would take more than the #{Sizes.text(@max_bytes.to_i)} that its disk can spare",
                           "Free some space, or choose a folder on another disk.")
      end
    end

    # The block writes the heap. Arrays of 1 to 12 elements, at addresses in random order, tie the names to that very dump.
    def begin_sidecar
      @roots = @forked ? in_further_copy { @stack_roots.take } : @stack_roots.take # its garbage would be in the dump
      @stack_roots.release
      witnesses = (1..12).to_a.shuffle(random: Random.new).map { |length| Array.new(length) }.sort_by(&:size)
      yield
      @header[:witnesses] = witnesses.map { |witness| Core.address(witness.clear) }
      Sidecar.new(@names_file).tap do |sidecar|
        sidecar.begin(@header)
        @roots.b.scan(/(\d+)\0(\d+)\0([^\0]*)\0/n) do |holder, object, name|
          sidecar.add(holder.to_i, object.to_i, sidecar.label("%s", name, Sidecar::STACK_ROOT))
        end
      end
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
    def write_names_in_process(sidecar, objects)
      compacting = GC.respond_to?(:auto_compact) && GC.auto_compact
      GC.auto_compact = false if compacting
      GcPause.resume
      let_go
      names = Names.new(sidecar, heap_holds_still: false)
      objects.unshift(Names::GLOBALS).each { |object| names.write(object) }
      sidecar.finish
      raise Error, "the heap was compacted meanwhile" if GC.stat[:compact_count] != @header[:compact_count]
    ensure
      objects.clear
      GC.auto_compact = true if compacting
    end
  end
  private_constant :Dump
end
