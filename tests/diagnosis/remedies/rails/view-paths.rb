require "action_controller"
require "action_view"
class ThemesController < ActionController::Base; end
step { ThemesController.prepend_view_path(FOLDER) }
