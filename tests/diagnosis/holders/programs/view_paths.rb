# Each request compiles its template again, so the symbol table gains the names of the methods.
require "action_controller"
require "action_view"
require "rails"
require "tmpdir"
VIEWS = Dir.mktmpdir(nil, ARGV[1])
class Site < Rails::Application
  config.root = VIEWS
end
File.write(File.join(VIEWS, "page.html.erb"), "<%= 1 + 1 %>")
class PagesController < ActionController::Base
  prepend_view_path VIEWS
  before_action { self.class.prepend_view_path(VIEWS) }
  def show = render(template: "page")
end
ROUND = 50

def work(_number) = PagesController.action(:show).call(Rack::MockRequest.env_for("/"))
