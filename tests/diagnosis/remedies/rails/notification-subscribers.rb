require "active_support/all"
class Timing
  def watch = ActiveSupport::Notifications.subscribe("timed.shop") { @seen = true }
end
step { Timing.new.watch }
