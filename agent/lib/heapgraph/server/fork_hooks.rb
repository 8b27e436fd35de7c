# frozen_string_literal: true

module Heapgraph
  # Gives each forked or daemonized child an agent of its own. The hooks are plain methods, since a Ractor
  # may not call a method that was made from a block.
  module ForkHooks
    module Daemon
      def daemon(*)
        Recording.leaving { super }.tap { ForkHooks.returned }
      end
    end

    module EveryFork
      def _fork
        super.tap { |pid| ForkHooks.returned if pid.zero? }
      end
    end

    def self.follow
      Process.singleton_class.prepend(Daemon)
      return Process.singleton_class.prepend(EveryFork) if Process.respond_to?(:_fork)

      [Kernel, Process].each { |owner| owner.singleton_class.prepend(fork_hook) }
      Object.prepend(fork_hook.tap { |hook| hook.send(:private, :fork) })
    end

    # Before 3.1, each way to fork needs a hook.
    def self.fork_hook
      Module.new do
        def fork
          return super.tap { |pid| ForkHooks.returned unless pid } unless block_given?

          super do
            ForkHooks.returned
            yield
          end
        end
      end
    end

    def self.returned
      Errors.suppress { Agent.forked }
    end
  end
  private_constant :ForkHooks
end
