require "active_support/all"
step { 3.times { ActiveSupport::TaggedLogging.new(Logger.new(nil)).tagged("job") { nil } } }
