# frozen_string_literal: true

module Heapgraph
  # Wraps a method of another library. A prepended module would be simpler, but a gem that later wraps the same
  # method with `alias` would then recurse until the stack overflows. So the wrapper goes into the class itself.
  module Hooks
    class << self
      # `body` is Ruby source that has `arguments` and `block`, and calls `ORIGINAL(...)`. It is a plain method, since
      # a Ractor may not call a method that was made from a block.
      def wrap(klass, name, body)
        return if wrapped?(klass, name)

        visibility = klass.private_method_defined?(name) ? :private : :public
        Errors.without_warnings do
          klass.module_eval(<<~RUBY, __FILE__, __LINE__ + 1)
            #{visibility} def #{name}(*arguments, &block)
              #{body.gsub("ORIGINAL", keep_original(klass, name))}
            end
          RUBY
          klass.send(:ruby2_keywords, name)
        end
      end

      def wrapped?(klass, name)
        klass.private_method_defined?(:"__heapgraph_#{name}", false)
      end

      private

      # Returns how the wrapper calls it. An inherited method is looked up each time, since more modules may come between.
      def keep_original(klass, name)
        prepended = klass.ancestors.take_while { |each| !each.equal?(klass) }
        method = klass.instance_method(name)
        method = method.super_method while prepended.include?(method.owner)
        klass.define_method(kept = :"__heapgraph_#{name}", method)
        klass.send(:private, kept)
        method.owner.equal?(klass) ? kept.to_s : "super"
      end
    end
  end
  private_constant :Hooks
end
