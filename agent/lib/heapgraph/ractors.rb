# frozen_string_literal: true

module Heapgraph
  # Ractors change what is safe, even after they have ended.
  module Ractors
    def self.running?
      defined?(::Ractor) ? ::Ractor.count > 1 : false
    end

    # From the first Ractor on, Ruby lists only shareable objects, and a Thread is never shareable.
    def self.ever_started?
      running? || (defined?(::Ractor) ? ObjectSpace.each_object(Thread).none? : false)
    end

    # Hooks that another Ractor runs may not touch the agent's state.
    def self.main?
      defined?(::Ractor) ? ::Ractor.current == ::Ractor.main : true
    end
  end
  private_constant :Ractors
end
