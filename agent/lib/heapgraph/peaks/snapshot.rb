# frozen_string_literal: true

module Heapgraph
  # A copy of the process near the top of a rise. It is forked at once, since the top may be gone in a moment,
  # and waits until a client gives it files to dump to. Nothing is collected first: garbage may be what the memory is.
  class Snapshot < Dump
    WAIT_SECONDS = 30
    # What the application frees afterwards, the copy keeps. Together they stay below this multiple of the highest RSS.
    PEAK_FACTOR = 1.25
    TO_FILES = "f"
    TO_DESTINATION = "d"

    class << self
      # Where a recording's dumps go. A copy can write there only if it was known before the fork.
      attr_accessor :destination
    end

    attr_reader :rss_bytes, :objects

    # `freed` counts the objects that had been freed before the latest step of the rise.
    def initialize(rss_bytes, freed)
      super(nil, nil)
      @freed = freed
      @is_collected = false
      @rss_bytes = rss_bytes
      @objects = GC.stat(:heap_live_slots)
      @forked = true
      @is_taken = @is_discarded = @is_written = false
      @failure = nil
      @activities = {}
      @limit.stay_near_peak(PEAK_FACTOR)
      @channel, @channel_in_copy = UNIXSocket.pair
      @dismissal, @dismiss = IO.pipe
      @thread = Thread.current
    end

    # Forks, and returns when the copy has gone. The thread that made the snapshot calls it, and then ends.
    # Both ends of the pipe and of the channel stay open until the end, so that no write raises SIGPIPE.
    def keep_copy
      check_room_for_copy
      ForkedTask.new([@channel_in_copy], prepare: -> { prepare }, forked: -> { let_go }, requester: @dismissal).run do
        receive_files
        write_as_copy
      end
    rescue StandardError => e
      Errors.log(@failure = e)
    ensure
      let_go
      [@channel, @dismiss, @channel_in_copy, @dismissal].each(&:close)
    end

    def waiting?
      @thread.alive? && !@is_taken && !@is_discarded
    end

    def written?
      @is_written
    end

    def discard
      @is_discarded = true
      @dismiss.write_nonblock("\n") unless @is_taken # `write` would give up Ruby's lock, and so delay the next snapshot
    rescue IOError, SystemCallError # the copy has gone by itself
      nil
    end

    # Waits until the dump is written. It is abandoned if `requester`, an IO, hangs up.
    # Returns the RSS at the fork, and what each thread, by its address, was doing then.
    def write_to(files, max_bytes: nil, requester: nil)
      dump(requester) do
        @channel.write(TO_FILES)
        files.each { |file| @channel.send_io(file) }
        @channel.write("#{max_bytes}\n")
      end
    end

    def write_to_destination(stem)
      dump(nil) { @channel.write("#{TO_DESTINATION}#{stem}\0") }
    end

    private

    def dump(requester, &order)
      raise Error, "the snapshot has been dumped already" if @is_taken

      @is_taken = true
      Errors.suppress(&order) # if the copy has gone, @failure says why
      while @thread.alive?
        Errors.suppress { @dismiss.write("\n") } if IO.select([requester].compact, nil, nil, 0.05)
      end
      raise @failure if @failure

      @is_written = true
      { rss_bytes: @rss_bytes, activities: @activities, is_collected: @is_collected }
    ensure
      Errors.suppress { @dismiss.write_nonblock("\n") } if @thread.alive? # this thread is being ended
    end

    def prepare
      super
      @header[:at_peak] = true
      @is_collected = GC.stat(:total_freed_objects) > @freed
      @activities = Threads.of_application.to_h { |thread| [Core.address(thread), Activity.of(thread)&.name] }.compact
    end

    # The heap goes first, while there is time. Then malloc's figures tell whether Fiddle can speed up the names.
    def measure_memory; end

    def fastest_addresses
      @header.merge!(Memory.breakdown_from_copy(@header[:pid], limit: @limit))
      super
    end

    # A regular dump may be holding the tracer's budget.
    def let_go
      @stack_roots&.release
    end

    def receive_files
      deadline = Clock.now + WAIT_SECONDS
      until (readable = IO.select([@channel_in_copy, ForkedTask.dismissal], nil, nil, @limit.watch(nil))&.first)
        raise Error, "nobody asked for the snapshot in #{WAIT_SECONDS} seconds" if Clock.now > deadline
      end
      raise Error, "the snapshot was discarded" if readable.include?(ForkedTask.dismissal)

      if @channel_in_copy.sysread(1) == TO_DESTINATION
        @destination, @stem = Snapshot.destination, @channel_in_copy.gets("\0", chomp: true)
        return
      end

      @heap_file, @names_file = Array.new(2) { @channel_in_copy.recv_io(IO, "wb") }
      @max_bytes = Integer(@channel_in_copy.gets, exception: false)
    end

    # The stacks' roots come first in the sidecar, so a dump whose other names are cut short still has its holder.
    def write_names_in_batches(sidecar)
      super
    rescue Declined => e
      Errors.log(e)
    end
  end
  private_constant :Snapshot
end
