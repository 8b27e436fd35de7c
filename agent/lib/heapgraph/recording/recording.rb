# frozen_string_literal: true

module Heapgraph
  # Starts a Recorder in this process and in each of its forks, and lets it have the last word.
  module Recording
    LEAVING = "Recording.leaving { ORIGINAL(*arguments) }"
    @settings = @recorder = nil
    @has_warned = false

    class << self
      attr_reader :recorder

      def start
        @settings = RecordingSettings.new
        [Kernel, Kernel.singleton_class, Process.singleton_class].each { |owner| Hooks.wrap(owner, "exit!", LEAVING) }
        at_exit { Errors.suppress { own&.dump_at_exit } }
        @recorder = Recorder.new(@settings).tap(&:start)
      rescue StandardError => e
        warn_once(e)
      end

      def forked
        return unless @recorder

        @recorder.abandon
        @recorder = Recorder.new(@settings, parent: @recorder).tap(&:start)
      end

      # Around a call that ends the program and runs no `at_exit`. Without a last word, it would pass for killed.
      def leaving
        recorder = own
        Errors.suppress { recorder&.note_ending("exited") }
        yield
      ensure
        Errors.suppress { own&.note_ending("running") if recorder.equal?(own) }
      end

      def warn_once(error)
        Errors.log(error)
        return if @has_warned

        @has_warned = true
        cause = Declined === error ? "#{error.message}. #{error.hint}" : "#{Errors.describe(error)}. It must be a folder that this user can write to."
        Errors.suppress { warn "heapgraph: cannot record into #{ENV["HEAPGRAPH_RECORD"]}: #{cause}" }
      end

      private

      def own
        @recorder if Ractors.main? && @recorder&.pid == Process.pid
      end
    end
  end
  private_constant :Recording
end
