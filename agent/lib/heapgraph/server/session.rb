# frozen_string_literal: true

module Heapgraph
  # One client's connection. It answers fixed commands: a line of words in, a line of JSON out.
  class Session
    NO_SIGPIPE = defined?(Socket::MSG_NOSIGNAL) ? Socket::MSG_NOSIGNAL : 0
    LONGEST_COMMAND = 1 << 20
    PROFILES = ENV["HEAPGRAPH_NATIVE"] == "1" # it runs under jemalloc's heap profiler
    # These go through the heap or the code, and allocate as they go.
    SEARCHES = %w[classes census track callees stacks].freeze
    OPEN = []

    def self.close_all
      OPEN.dup.each(&:close)
    end

    def initialize(socket)
      @client = Descriptor.new(socket)
      @traces = false
      @tracker = nil
      @hunter = nil
      OPEN << self
    end

    def serve
      return unless [0, Process.euid].include?(@client.io.getpeereid[0])

      reply(protocol: Agent::PROTOCOL, version: VERSION, ruby_version: RUBY_VERSION, profiles: PROFILES)
      while (line = next_line)
        words = line.split(" ")
        send_line(Work.apart(at_most: SEARCHES.include?(words.first) ? 1 << 60 : 1000) { Json.generate(answer(*words)) })
      end
    ensure
      close
    end

    # Switches off all that this client switched on, however it went away.
    def close
      OPEN.delete(self)
      Errors.suppress { trace_off } if @traces
      Errors.suppress { untrack }
      @client.close
    end

    protected

    attr_reader :hunter

    private

    def next_line
      Work.apart { @tracker&.tick } until @client.readable?
      @client.io.gets("\n", LONGEST_COMMAND)
    end

    def reply(answer)
      send_line(Json.generate(answer))
    end

    # `write` to a client that has gone raises SIGPIPE, which the application may have made fatal.
    def send_line(json)
      rest = "#{json}\n"
      rest = rest.byteslice(@client.io.send(rest, NO_SIGPIPE)..) until rest.empty?
    end

    def answer(command = nil, *options)
      case command
      when "stats" then return { gc: GC.stat, tracing: Tracing.on? }
      when "classes" then return { classes: ClassHistogram.take }
      when "census" then return { containers: Census.take }
      when "memory" then return Memory.figures(fork: options.include?("fork"))
      when "sample" then return sample
      when "track", "callees", "stacks" then return (@tracker ||= Tracker.new).public_send(command, *options)
      when "claim" then return claim(options.join(" "))
      when "untrack" then untrack
      when "profile" then profile
      when "gc" then Collection.run(full: true)
      when "trace" then options.include?("on") ? trace_on(options.include?("while-connected")) : trace_off
      when "dump" then dump(options)
      else raise Error, "unknown command"
      end
      {}
    rescue Declined => e
      { error: e.message, declined: true, hint: e.hint }
    rescue StandardError, NoMemoryError, NotImplementedError => e
      Errors.log(e)
      { error: Errors.describe(e) }
    end

    def sample
      {
        work: Work.allocated_objects, live_objects: GC.stat(:heap_live_slots), loaded_files: $LOADED_FEATURES.size,
        **Memory.status, **(@tracker&.sample || {})
      }
    end

    # One hunt at a time. The claim is made before the look, so two that race cannot both win.
    def claim(hunter)
      @hunter = hunter
      other = (OPEN - [self]).filter_map { |session| session.hunter }.first
      @hunter = nil if other
      { owner: other }
    end

    def untrack
      @tracker&.stop
      @tracker = nil
    end

    def trace_on(while_connected)
      return if Tracing.on?

      Tracing.start(within_budget: true)
      @traces = while_connected
    end

    def trace_off
      @traces = false
      Tracing.stop
    end

    def profile
      reply({})
      Memory.profile(file = @client.io.recv_io(IO, "wb"))
    ensure
      Errors.suppress { file&.close }
    end

    # The client opens the files and passes them, so this process needs no writable path.
    def dump(options)
      files = []
      reply({})
      2.times { files << @client.io.recv_io(IO, "wb") }
      limits = %i[max_bytes memory_limit].to_h { |name| [name, options.join(" ")[/\b#{name}=(\d+)/, 1]&.to_i] }
      Dump.new(*files, **limits).take(gc: options.include?("gc"), fork: options.include?("fork"), requester: @client.io)
    ensure
      files.each { |file| Errors.suppress { file.close } }
    end
  end
  private_constant :Session
end
