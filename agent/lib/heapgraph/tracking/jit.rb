# frozen_string_literal: true

module Heapgraph
  # Enabling a TracePoint invalidates all compiled code, and the dead code still counts against the JIT's limit.
  # Left at that, an application would stay several times slower. Only YJIT can be made to give the room back.
  module Jit
    @flushes = 0

    class << self
      attr_reader :flushes

      def check_probes_are_safe
        lasting = %i[YJIT ZJIT RJIT MJIT JIT].find { |name| enabled?(name) && !RubyVM.const_get(name).respond_to?(:code_gc) }
        return unless lasting

        raise Declined.new("on Ruby #{RUBY_VERSION}, #{lasting} would not compile the application again after a probe",
                           "For the line that adds, hunt in a process without #{lasting}, or with YJIT on Ruby 3.2 or later.")
      end

      # Frees all compiled code that is not running, so that YJIT compiles it anew.
      def flush
        return unless enabled?(:YJIT)

        RubyVM::YJIT.code_gc
        @flushes += 1
      end

      def enabled?(name)
        RubyVM.const_defined?(name, false) && RubyVM.const_get(name).enabled?
      end
    end
  end
  private_constant :Jit
end
