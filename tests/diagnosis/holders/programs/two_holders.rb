# The same jobs lie in two collections. Only the log's wrappers are large.
Job = Struct.new(:name)
Line = Struct.new(:job, :text)
module Jobs
  BY_ID = {}
  LOG = []
end

def work(number) = Jobs::LOG << Line.new(Jobs::BY_ID[number] = Job.new("job #{number}"), "t" * 1000)
