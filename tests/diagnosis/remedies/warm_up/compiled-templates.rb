require "action_controller"
require "action_view"
40.times { |number| File.write(File.join(FOLDER, "page#{number}.html.erb"), "<p><%= #{number} %></p>\n" * 20) }
class PagesController < ActionController::Base
  prepend_view_path FOLDER

  def show = render(template: "page#{params[:page]}")
end
step(every: 20) { |number| PagesController.action(:show).call(Rack::MockRequest.env_for("/?page=#{number}")) }
