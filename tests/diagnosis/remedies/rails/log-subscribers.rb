require "active_support/all"
class AuditSubscriber < ActiveSupport::LogSubscriber
  def audited(_event) = nil
end
step { AuditSubscriber.attach_to(:shop) }
