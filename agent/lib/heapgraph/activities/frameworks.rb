# frozen_string_literal: true

module Heapgraph
  # Wraps the one method of each framework through which its requests or jobs pass. It loads none of them.
  module Frameworks
    REQUEST = "Activity.run_request(arguments.first) { ORIGINAL(*arguments, &block) }"
    # Sidekiq's lies outside all middleware, which may be what leaks.
    HOOKS = [
      ["Puma::Configuration::ConfigMiddleware", :call, REQUEST], ["Rack::URLMap", :call, REQUEST],
      ["Rails::Engine", :call, REQUEST], ["Sinatra::Base", :call, REQUEST],
      ["Sidekiq::Processor", :dispatch, "Activity.run(Frameworks.job_class(arguments.first)) { ORIGINAL(*arguments, &block) }"],
      ["ActiveJob::Base", :perform_now, "Activity.run(Introspection.class_name(self)) { ORIGINAL(*arguments, &block) }"],
      ["Rake::Task", :execute, "Activity.run(name.to_s) { ORIGINAL(*arguments, &block) }"]
    ].freeze
    @loaded_files = 0

    class << self
      # Called now and then, since a framework may be loaded after the agent.
      def hook
        return if @loaded_files == $LOADED_FEATURES.size

        @loaded_files = $LOADED_FEATURES.size
        HOOKS.each { |path, name, body| Errors.suppress { wrap(loaded(path), name, body) } }
      end

      def job_class(job)
        (job["wrapped"] || job["class"]).to_s if Hash === job
      end

      # A Rake task may have begun before it could be hooked.
      def running_task(thread)
        task = loaded("Rake::Task") or return
        Errors.suppress { ObjectSpace.reachable_objects_from(thread).flat_map { |held| Fiber === held ? ObjectSpace.reachable_objects_from(held) : [held] }.grep(task).last&.name }
      end

      private

      # A half-loaded class waits for the next look, and a method that a new version has dropped is not made up.
      def wrap(klass, name, body)
        return unless klass

        klass.method_defined?(name) || klass.private_method_defined?(name) ? Hooks.wrap(klass, name, body) : @loaded_files = 0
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
