require "action_controller"
module Tenants
  ROUTES = ActionDispatch::Routing::RouteSet.new.tap { |routes| routes.disable_clear_and_finalize = true }
end
step(every: 2) { |number| Tenants::ROUTES.draw { get "/tenant#{number}", to: "tenants#show" } }
