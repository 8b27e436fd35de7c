# YJIT's code refers to the closure too. Rails 8 keeps each class_attribute in such a closure.
class Tracker
  def self.setting(name, value) = singleton_class.define_method(name) { value }
  setting :events, []

  def track(number) = self.class.events << "event #{number} #{"x" * 100}"
end

def work(number) = Tracker.new.track(number)
