require "active_support/all"
class Exporter
  extend ActiveSupport::DescendantsTracker
end
step { 3.times { Class.new(Exporter) } }
