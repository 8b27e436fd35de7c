# One module holds each job directly, another by way of a wrapper.
class Job
  def initialize(id)
    @arguments = "arguments of job #{id}"
  end
end

module Index
  BY_ID = {}
end

module Retries
  Attempt = Struct.new(:job)
  LOG = []
end

module App
  def self.call(number)
    return if number.odd?

    job = Job.new(number) # site
    Index::BY_ID[number] = job
    Retries::LOG << Retries::Attempt.new(job)
  end
end
__END__
{ kind: "two holders, one through wrappers", holder: "Index::BY_ID and Retries::LOG",
  holders: [Index::BY_ID, Retries::LOG], leaked_class: "Job", leaked_per_round: 500 }
