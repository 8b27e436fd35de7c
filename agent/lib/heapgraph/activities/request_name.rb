# frozen_string_literal: true

module Heapgraph
  # Names a Rack request by its controller and action, or by its route's pattern.
  class RequestName
    METHODS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS].freeze
    LITERAL = %r{/([a-z][a-z_.-]{0,30})(?=["'/\\$])}.freeze
    LIBRARY = %r{/gems/|/ruby/|\A[^/]|\.so\z}.freeze
    MAX_FILES = 500
    MAX_SEGMENTS = 6
    @literals = nil

    # Plain Rack has no routes. A part of a path counts as fixed if the application's source spells it so.
    def self.literals
      @literals ||= ["config.ru", $PROGRAM_NAME, *$LOADED_FEATURES.grep_v(LIBRARY).last(MAX_FILES)].flat_map do |file|
        File.file?(file) && !Core.own_file?(file) ? File.binread(file, 1 << 18).to_s.scan(LITERAL).flatten : []
      rescue SystemCallError
        []
      end.to_h { |word| [word, true] }
    end

    def initialize(env)
      @env = env
      @path = env["PATH_INFO"]
    end

    def call
      controller = @env["action_controller.instance"]
      action = controller && Core::IVAR.bind_call(controller, :@_action_name)
      return "#{Introspection.class_name(controller)}##{action}" if action

      # Rails has routes, so a request that reached no controller has no name.
      @env["sinatra.route"] || (pattern unless @env.key?("action_dispatch.routes"))
    end

    private

    def pattern
      return unless METHODS.include?(@env["REQUEST_METHOD"])

      segments = @path.to_s.b.split("/").drop(1).first(MAX_SEGMENTS).map { |word| RequestName.literals.key?(word) ? word : ":id" }
      "#{@env["REQUEST_METHOD"]} /#{segments.join("/")}"
    end
  end
  private_constant :RequestName
end
