# frozen_string_literal: true

module Heapgraph
  class Error < StandardError; end

  # The agent did not do what was asked, because that could have harmed the application. `hint` is the way out.
  class Declined < Error
    attr_reader :hint

    def initialize(reason, hint)
      super(reason)
      @hint = hint
    end
  end

  # Keeps the agent's failures from the application.
  module Errors
    DEBUG = ENV["HEAPGRAPH_DEBUG"] == "1"

    class << self
      # Returns the block's value, or nil if it fails.
      def suppress
        yield
      rescue StandardError, ScriptError => e
        log(e)
      end

      # $VERBOSE is the whole process's, so it is changed only if need be.
      def without_warnings(level = false)
        return yield if $VERBOSE.nil? || $VERBOSE == level

        begin
          verbose, $VERBOSE = $VERBOSE, level
          yield
        ensure
          $VERBOSE = verbose
        end
      end

      def log(error)
        return unless DEBUG

        STDERR.write("heapgraph[#{Process.pid}]: #{error.class}: #{describe(error)} at #{error.backtrace&.first}\n")
        nil
      rescue IOError, SystemCallError
        nil
      end

      # Ruby's own messages may quote the application's objects.
      def without_data(error)
        Error === error || SystemCallError === error ? describe(error) : error.class.to_s
      end

      def describe(error)
        (SystemCallError === error ? error.class.new.message : error.message).lines.first.to_s.chomp
      end
    end
  end
  private_constant :Errors
end
