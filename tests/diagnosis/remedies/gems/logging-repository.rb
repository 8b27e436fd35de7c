require "logging"
step { |number| Logging.logger["job-#{number}"] }
