# frozen_string_literal: true

module Heapgraph
  # Ractors change what is safe, even after they have ended.
  module Ractors
    def self.running?
      defined?(::Ractor) ? ::Ractor.count > 1 : false
    end

    # From the first Ractor on, Ruby lists only shareable objects, and a Thread never is one.
    def self.ever_started?
      running? || (defined?(::Ractor) ? ObjectSpace.each_object(Thread).none? : false)
    end

    # Runs the block just before a Ractor starts. Returns a TracePoint, whose `disable` calls that off.
    def self.before_each(&work)
      return unless defined?(::Ractor)

      trace = TracePoint.new(:call) { Errors.suppress(&work) }
      trace.enable(target: ::Ractor.method(:new))
      trace
    end
  end
  private_constant :Ractors
end
