# frozen_string_literal: true

module Heapgraph
  # Allocation tracing, which gives each object in a dump its site and generation.
  module Tracing
    # Beside a Ractor, tracing crashes Ruby up to 3.2, and on 3.3 and 3.4 gives objects the sites of others.
    FEARS_RACTORS = RUBY_VERSION < "4"
    @guard = nil
    @stopped_for_ractor = false
    @compactions_before = 0

    class << self
      # The application may have started tracing itself, and only a traced object shows that.
      def on?
        count = GC.count
        probe = Object.new
        ObjectSpace.allocation_sourceline(probe) == __LINE__ - 1 && ObjectSpace.allocation_generation(probe) >= count &&
          ObjectSpace.allocation_sourcefile(probe) == __FILE__
      end

      def start
        return if on?
        if FEARS_RACTORS && Ractors.ever_started?
          raise Error, "a Ractor has started, and beside one allocation tracing is unsafe on Ruby #{RUBY_VERSION}"
        end

        @guard ||= Ractors.before_each { make_way_for_ractor } if FEARS_RACTORS
        @compactions_before = compactions
        ObjectSpace.trace_object_allocations_start
      end

      def stop
        @guard&.disable
        @guard = nil
        switch_off
      end

      # What a reader needs to judge a dump's sites.
      def facts
        {
          ractors: Ractors.ever_started?, tracing_stopped: @stopped_for_ractor,
          compactions_while_tracing: compactions - @compactions_before
        }
      end

      private

      def switch_off
        return unless on?

        ObjectSpace.trace_object_allocations_stop
        # New objects would inherit the sites of dead ones at the same address.
        ObjectSpace.trace_object_allocations_clear unless on?
      end

      # The guard's TracePoint stays on, as Ruby up to 3.1.2 can crash when a TracePoint disables itself.
      def make_way_for_ractor
        switch_off unless @stopped_for_ractor
        @stopped_for_ractor = true
      end

      def compactions
        GC.stat.fetch(:compact_count, 0)
      end
    end
  end
  private_constant :Tracing
end
