require "log4r"
step { |number| Log4r::Logger.new("job-#{number}") }
