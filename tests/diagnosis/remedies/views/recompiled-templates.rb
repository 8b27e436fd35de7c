require "action_controller"
require "action_view"
require "rails"
class Site < Rails::Application
  config.root = FOLDER
end
File.write(File.join(FOLDER, "page.html.erb"), "<%= 1 + 1 %>")
class TenantsController < ActionController::Base
  def show
    prepend_view_path(FOLDER)
    render template: "page"
  end
end
step(every: 2) { TenantsController.action(:show).call(Rack::MockRequest.env_for("/")) }
