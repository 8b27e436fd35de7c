# frozen_string_literal: true

module Heapgraph
  # Wraps the one method of each framework through which its requests or jobs pass. It loads none of them.
  module Frameworks
    module Rack
      def call(env)
        return super if Thread.current[Activity::KEY] || !(Hash === env) # an application that another one mounts

        Activity.run(RequestName.new(env)) { super }
      end
    end

    # Outside all middleware, which may be what leaks.
    module Sidekiq
      private

      def dispatch(job, *)
        Activity.run(Hash === job ? (job["wrapped"] || job["class"]).to_s : nil) { super }
      end
      ruby2_keywords :dispatch
    end

    module ActiveJob
      def perform_now(...)
        Activity.run(Introspection.class_name(self)) { super }
      end
    end

    module Rake
      def execute(...)
        Activity.run(name.to_s) { super }
      end
    end

    HOOKS = {
      "Puma::Configuration::ConfigMiddleware" => Rack, "Rack::URLMap" => Rack, "Rails::Engine" => Rack,
      "Sinatra::Base" => Rack, "Sidekiq::Processor" => Sidekiq, "ActiveJob::Base" => ActiveJob, "Rake::Task" => Rake
    }.freeze
    @loaded_files = 0

    class << self
      # Called now and then, since a framework may be loaded after the agent.
      def hook
        return if @loaded_files == $LOADED_FEATURES.size

        @loaded_files = $LOADED_FEATURES.size
        HOOKS.each { |name, hook| Errors.suppress { wrap(loaded(name), hook) } }
      end

      # A Rake task may have begun before it could be hooked.
      def running_task(thread)
        task = loaded("Rake::Task") or return
        Errors.suppress { ObjectSpace.reachable_objects_from(thread).flat_map { |held| Fiber === held ? ObjectSpace.reachable_objects_from(held) : [held] }.grep(task).last&.name }
      end

      private

      def wrap(klass, hook)
        return if !klass || klass <= hook

        # Half-loaded classes wait for the next look, and a method that a new version has dropped is not made up.
        name = (hook.instance_methods + hook.private_instance_methods).first
        klass.method_defined?(name) || klass.private_method_defined?(name) ? klass.prepend(hook) : @loaded_files = 0
      end

      def loaded(path)
        path.split("::").inject(Object) do |scope, name|
          break unless Module === scope && Core::DEFINED.bind_call(scope, name, false) && !Core::AUTOLOAD.bind_call(scope, name, false)

          Core::CONSTANT.bind_call(scope, name, false)
        end
      end
    end
  end
  private_constant :Frameworks
end
