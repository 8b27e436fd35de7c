require "active_support/all"
class ImportSubscriber < ActiveSupport::Subscriber
  def run(_event) = nil
  def row(_event) = nil
  attach_to :import
end
ActiveSupport::Notifications.instrumenter.start("run.import", {})
step { |number| ActiveSupport::Notifications.instrument("row.import", row: "row #{number} " * 20) }
