# A Rails application that remembers every visit.
require "logger"
require "rails"
require "action_controller/railtie"

class Shop < Rails::Application
  config.root = __dir__
  config.api_only = true
  config.eager_load = false
  config.logger = Logger.new(nil)
  config.secret_key_base = "0" * 64
  config.hosts.clear
end
Shop.initialize!
Shop.routes.draw { get "/visit" => "visits#create" }

class Visit
  def initialize(agent)
    @agent = agent.ljust(2000, ".")
  end
end

module Analytics
  VISITS = []
end

class VisitsController < ActionController::API
  def create
    Analytics::VISITS << Visit.new(request.user_agent.to_s) # the leak
    render plain: Process.pid.to_s
  end
end

run Shop
