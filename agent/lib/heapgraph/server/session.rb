# frozen_string_literal: true

module Heapgraph
  # One client's connection. It answers fixed commands: a line of words in, a line of JSON out.
  class Session
    NO_SIGPIPE = defined?(Socket::MSG_NOSIGNAL) ? Socket::MSG_NOSIGNAL : 0
    LONGEST_COMMAND = 16_000
    PROFILES = ENV["HEAPGRAPH_NATIVE"] == "1" # it runs under jemalloc's heap profiler
    OPEN = []

    def self.close_all
      OPEN.dup.each(&:close)
    end

    def initialize(socket)
      @client = Descriptor.new(socket)
      @traces = false
      @tracker = nil
      @own_objects = 0
      OPEN << self
    end

    def serve
      return unless [0, Process.euid].include?(@client.io.getpeereid[0])

      reply(Json.generate(protocol: Agent::PROTOCOL, ruby_version: RUBY_VERSION, follows: true, profiles: PROFILES))
      while (line = next_line)
        words = line.split(" ")
        # The application keeps allocating during a dump, so those objects must count as its traffic.
        reply(words.first == "dump" ? Json.generate(answer(*words)) : apart_from_work { Json.generate(answer(*words)) })
      end
    ensure
      close
    end

    # Switches off all that this client switched on, however it went away.
    def close
      OPEN.delete(self)
      Errors.suppress { trace_off } if @traces
      Errors.suppress { unfollow }
      @client.close
    end

    private

    def next_line
      @tracker&.tick until @client.readable?
      @client.io.gets("\n", LONGEST_COMMAND)
    end

    # `write` to a client that has gone raises SIGPIPE, which the application may have made fatal.
    def reply(json)
      rest = "#{json}\n"
      rest = rest.byteslice(@client.io.send(rest, NO_SIGPIPE)..) until rest.empty?
    end

    def answer(command = nil, *options)
      case command
      when "stats" then return { gc: GC.stat, tracing: Tracing.on? }
      when "classes" then return { classes: ClassHistogram.take }
      when "memory" then return Memory.figures(fork: options.include?("fork"))
      when "sample" then return sample
      when *Tracker::COMMANDS then return (@tracker ||= Tracker.new).public_send(command, *options)
      when "unfollow" then unfollow
      when "profile" then profile
      when "gc" then GC.start
      when "trace" then options.include?("on") ? trace_on(options.include?("while-connected")) : trace_off
      when "dump" then dump(options)
      else raise Error, "unknown command"
      end
      {}
    rescue StandardError, NoMemoryError, NotImplementedError => e
      { error: Errors.describe(e) }
    end

    # Counts the objects that the agent allocates for an answer, so that they are not taken for traffic.
    def apart_from_work
      before = GC.stat(:total_allocated_objects)
      yield
    ensure
      @own_objects += GC.stat(:total_allocated_objects) - before
    end

    def sample
      {
        work: GC.stat(:total_allocated_objects) - @own_objects, live_objects: GC.stat(:heap_live_slots),
        loaded_files: $LOADED_FEATURES.size, **(@tracker&.sample || {})
      }
    end

    def unfollow
      @tracker&.stop
      @tracker = nil
    end

    def trace_on(while_connected)
      return if Tracing.on?

      Tracing.start
      @traces = while_connected
    end

    def trace_off
      @traces = false
      Tracing.stop
    end

    def profile
      reply("{}")
      Memory.profile(file = @client.io.recv_io(IO, "wb"))
    ensure
      Errors.suppress { file&.close }
    end

    # The client opens the files and passes them, so this process needs no writable path.
    def dump(options)
      files = []
      reply("{}")
      2.times { files << @client.io.recv_io(IO, "wb") }
      Dump.new(*files).take(gc: options.include?("gc"), fork: options.include?("fork"), requester: @client.io)
    ensure
      files.each { |file| Errors.suppress { file.close } }
    end
  end
  private_constant :Session
end
