# frozen_string_literal: true

module Heapgraph
  # One client's connection. It answers fixed commands: a line of words in, a line of JSON out.
  class Session
    NO_SIGPIPE = defined?(Socket::MSG_NOSIGNAL) ? Socket::MSG_NOSIGNAL : 0
    MAX_COMMAND_LENGTH = 1 << 20
    PROFILES = ENV["HEAPGRAPH_NATIVE"] == "1" # it runs under jemalloc's heap profiler
    # These go through the heap or the code, and allocate as they go.
    SEARCHES = %w[classes census track callees stacks].freeze
    OPEN = []

    def self.close_all
      OPEN.dup.each(&:close)
    end

    def initialize(socket)
      @client = Descriptor.new(socket)
      @tracing_term = nil
      @tracker = @peaks = nil
      @hunter = nil
      OPEN << self
    end

    def serve
      return unless [0, Process.euid].include?(@client.io.getpeereid[0])

      reply(protocol: Agent::PROTOCOL, version: VERSION, ruby_version: RUBY_VERSION, profiles: PROFILES)
      while (line = next_line)
        send_line(respond(*line.split(" ")))
      end
    ensure
      close
    end

    # Switches off all that this client switched on, however it went away.
    def close
      OPEN.delete(self)
      Errors.suppress { trace_off } if @tracing_term
      Errors.suppress { untrack }
      Errors.suppress { @peaks&.close }
      @client.close
    end

    protected

    attr_reader :hunter

    private

    def next_line
      Work.apart { @tracker&.tick } until @client.readable?
      @client.io.gets("\n", MAX_COMMAND_LENGTH)
    end

    def reply(answer)
      send_line(Json.generate(answer))
    end

    # `write` to a client that has gone raises SIGPIPE, which the application may have made fatal.
    def send_line(json)
      rest = "#{json}\n"
      rest = rest.byteslice(@client.io.send(rest, NO_SIGPIPE)..) until rest.empty?
    end

    # The application keeps working while `peaks` waits for news, so that time is not set apart as the agent's.
    def respond(command = nil, *options)
      return (@peaks ||= PeakFeed.new).news(options[0] == "1", options[1].to_i) if command == "peaks"

      Work.apart(at_most: SEARCHES.include?(command) ? 1 << 60 : 1000) { Json.generate(answer(command, options)) }
    rescue Declined => e
      Json.generate(error: e.message, declined: true, hint: e.hint)
    rescue StandardError, NoMemoryError, NotImplementedError => e
      Errors.log(e)
      Json.generate(error: Errors.describe(e))
    end

    def answer(command, options)
      case command
      when "stats" then return { gc: GC.stat, tracing: Tracing.lasting? }
      when "classes" then return { classes: ClassHistogram.take }
      when "census" then return { containers: Census.take }
      when "memory" then return Memory.figures(fork: options.include?("fork"))
      when "sample" then return sample
      when "track", "callees", "stacks" then return (@tracker ||= Tracker.new).public_send(command, *options)
      when "claim" then return claim(options.join(" "))
      when "untrack" then untrack
      when "profile" then profile
      when "gc" then Collection.run(full: true)
      when "trace" then options.include?("on") ? trace_on(options[1]) : trace_off
      when "dump" then return dump(options)
      else raise Error, "unknown command"
      end
      {}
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

    # `term` is "while-connected", "until-dump", or nil for tracing that outlasts the connection.
    def trace_on(term)
      return if Tracing.lasting?

      Tracing.start(within_budget: true)
      @tracing_term = term
    end

    def trace_off
      @tracing_term = nil
      Tracing.stop
    end

    # The copy has the records, and the application need not be slowed while it writes them.
    def stop_tracing_for_dump
      trace_off if @tracing_term == "until-dump"
    end

    def snapshot(rise)
      (@peaks or raise Error, "peaks are not being watched").snapshot(rise.to_i)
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
      max_bytes, memory_limit, rise = %w[max_bytes memory_limit rise].map { |name| options.join(" ")[/\b#{name}=(\d+)/, 1]&.to_i }
      return snapshot(rise).write_to(files, max_bytes: max_bytes, requester: @client.io) if rise

      Dump.new(*files, max_bytes: max_bytes, memory_limit: memory_limit)
          .take(gc: options.include?("gc"), fork: options.include?("fork"), requester: @client.io) { stop_tracing_for_dump }
      {}
    ensure
      files.each { |file| Errors.suppress { file.close } }
    end
  end
  private_constant :Session
end
