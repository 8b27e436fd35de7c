# frozen_string_literal: true

module Heapgraph
  # Picks the integers that may bound a container, such as @max_size. A dump leaves all integers out.
  # Any other integer could be a secret, so the name must say that it is a bound.
  module Limits
    BOUND = /(\A|[@_])(max(imum|size|len)?|limit|cap(acity)?|size|bound|threshold|keep)(_|\z)/in.freeze
    MAX_VALUE = 1 << 48

    def self.bound?(name, value)
      Integer === value && value.between?(1, MAX_VALUE) && BOUND.match?(name.to_s.b)
    end

    # Caches wrap their entries in all sorts of classes, so only what cannot hold any is ruled out.
    def self.container?(value)
      case value
      when NilClass, TrueClass, FalseClass, Numeric, Symbol, String, Module, Proc, Regexp, Time, Mutex then false
      else true
      end
    end
  end
  private_constant :Limits
end
