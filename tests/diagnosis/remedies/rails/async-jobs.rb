require "active_job"
ActiveJob::Base.logger = Logger.new(nil)
class SlowJob < ActiveJob::Base
  self.queue_adapter = ActiveJob::QueueAdapters::AsyncAdapter.new(max_threads: 1)

  def perform(_number) = sleep
end
step { |number| SlowJob.perform_later(number) }
