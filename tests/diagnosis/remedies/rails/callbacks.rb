require "active_support/all"
class Parcel
  include ActiveSupport::Callbacks
  define_callbacks :ship

  def notify = self.class.set_callback(:ship, :after) { nil }
end
step { Parcel.new.notify }
