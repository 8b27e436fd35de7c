# frozen_string_literal: true

module Heapgraph
  # Allocation tracing, which gives each object in a dump its site and generation.
  module Tracing
    # Beside a Ractor, tracing crashes Ruby up to 3.2, and on 3.3 and 3.4 gives objects the sites of others.
    FEARS_RACTORS = ("3"..."4").cover?(RUBY_VERSION)

    # A hook, because a TracePoint would make YJIT discard all its code.
    module BeforeRactor
      def new(...)
        Errors.suppress { Tracing.make_way_for_ractor } if Ractors.main?
        super
      end
    end

    @budget = nil
    @sample = nil
    @is_ours = false
    @since_gc = nil
    @stopped_for_ractor = false
    @compactions_before = 0

    class << self
      attr_reader :budget

      # The application may have started tracing itself, and only a traced object shows that.
      def on?
        count = GC.count
        probe = Object.new
        ObjectSpace.allocation_sourceline(probe) == __LINE__ - 1 && ObjectSpace.allocation_generation(probe) >= count &&
          ObjectSpace.allocation_sourcefile(probe) == __FILE__
      end

      # Whether it is on for longer than a SiteSample's moment.
      def lasting?
        !@sample && on?
      end

      # A sample gives way to anyone else who wants tracing.
      def start_for(sample)
        return if on?

        start(within_budget: false)
        @sample = sample
      end

      def on_for?(sample)
        @sample.equal?(sample)
      end

      def stop_for(sample)
        stop if on_for?(sample)
      end

      # The threads that kept it within bounds do not survive a fork.
      def forked
        stop if @budget || @sample
      end

      # Without a budget the tracer keeps a record of every live object, whatever that takes.
      def start(within_budget:)
        return if lasting?

        if FEARS_RACTORS && Ractors.ever_started?
          raise Declined.new("a Ractor has started, and beside one allocation tracing is unsafe on Ruby #{RUBY_VERSION}",
                             TracingBudget::HINT)
        end

        budget = TracingBudget.new if within_budget
        ::Ractor.singleton_class.prepend(BeforeRactor) if FEARS_RACTORS
        stop if @sample
        switch_on
        @budget = budget&.tap(&:watch)
      end

      def stop
        @budget = @sample = nil
        @is_ours = false
        @since_gc = nil
        return unless on?

        ObjectSpace.trace_object_allocations_stop
        # New objects would inherit the sites of dead ones at the same address.
        ObjectSpace.trace_object_allocations_clear unless on?
      end

      # Only while the collector is off, since a record would outlive an object that is freed meanwhile.
      def suspended
        return yield unless @is_ours

        begin
          ObjectSpace.trace_object_allocations_stop
          yield
        ensure
          ObjectSpace.trace_object_allocations_start if @is_ours
        end
      end

      # Frees the records so far, and goes on.
      def start_afresh
        ObjectSpace.trace_object_allocations_clear
        @since_gc = GC.count
      end

      def make_way_for_ractor
        return unless @is_ours

        stop
        @stopped_for_ractor = true
      end

      # What a reader needs to judge a dump's sites.
      def facts
        {
          ractors: Ractors.ever_started?, tracing_stopped: @stopped_for_ractor, traced_since_gc: @since_gc,
          tracer_budget_bytes: @budget&.bytes,
          compactions_while_tracing: compactions - @compactions_before
        }
      end

      private

      def switch_on
        @is_ours = true
        @since_gc = GC.count
        @compactions_before = compactions
        ObjectSpace.trace_object_allocations_start
      end

      def compactions
        GC.stat.fetch(:compact_count, 0)
      end
    end
  end
  private_constant :Tracing
end
