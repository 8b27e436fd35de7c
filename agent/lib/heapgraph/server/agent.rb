# frozen_string_literal: true

module Heapgraph
  # Lets heapgraph reach this process and its forks.
  module Agent
    PROTOCOL = 2
    @started = @listens = false
    @pid = nil
    @listener = nil

    class << self
      def start
        return if @started

        @started = true
        Errors.suppress { Tracing.start(within_budget: false) } if ENV["HEAPGRAPH_TRACE"] == "1"
        @listens = ENV["HEAPGRAPH_LISTEN"] != "0"
        return unless @listens || RecordingSettings.wanted?

        Errors.suppress { NativeFrames.start }
        Threads.hide
        Children.hook
        ForkHooks.follow
        at_exit { Errors.suppress { @listener&.remove } }
        @pid = Process.pid
        listen
        Errors.suppress { @listener&.remove_stale_sockets }
        Frameworks.hook
        Errors.suppress { PeakWatcher.join(:from_the_start) } if ENV["HEAPGRAPH_PEAKS"] == "1"
        Recording.start if RecordingSettings.wanted?
        @listener&.wait_until_idle
      end

      def forked
        return if @pid == Process.pid

        @pid = Process.pid
        GcPause.resume # the application may have forked in the middle of a dump
        Children.forget
        Tracing.forked
        drop_sockets
        Errors.suppress { PeakWatcher.forked }
        Errors.suppress { Recording.forked }
        listen
      end

      # For a connection that came through rbtrace, on a thread made for it.
      def serve(client)
        Threads.adopt(Thread.current)
        Session.new(client).serve
      end

      # A child closes the sockets that it inherited. Otherwise clients would not notice when the parent dies.
      def drop_sockets
        @listener&.close
        Session.close_all
      end

      private

      def listen
        @listener = Listener.new if @listens
      rescue StandardError => e
        Errors.suppress { warn "heapgraph: process #{Process.pid} cannot be captured: #{e.message}" }
      end
    end
  end
end
