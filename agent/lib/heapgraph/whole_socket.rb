# frozen_string_literal: true

# socket.so alone would leave a Socket without half its methods, to mislead `defined?(Socket)` and `autoload`.
# Up to 3.1 socket.rb requires io/wait, and RubyGems would activate that gem before Bundler has chosen its version.
if RUBY_VERSION < "3.2" && respond_to?(:gem_original_require, true)
  begin
    TOPLEVEL_BINDING.receiver.define_singleton_method(:require) { |name| gem_original_require(name) }
    gem_original_require "socket"
  ensure
    TOPLEVEL_BINDING.receiver.singleton_class.remove_method(:require)
  end
else
  require "socket"
end
