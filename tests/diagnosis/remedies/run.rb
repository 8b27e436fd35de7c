# frozen_string_literal: true

# ruby run.rb GROUP FOLDER [--trace]
# Runs all programs of a group side by side, and writes three dumps. Each is named after its catalogue entry.
require "objspace"

STEPS = []
ROUND = 100

# The block is one unit of work. It gets a number that never repeats.
def step(every: 1, &work) = STEPS << [every, work]

def work(round)
  (round * ROUND...(round + 1) * ROUND).each do |number|
    STEPS.each { |every, work| work.call(number / every) if (number % every).zero? }
  end
  nil
end

def dump(path)
  return Heapgraph.dump(path) if defined?(Heapgraph)

  2.times { GC.start }
  File.write(path, ObjectSpace.dump_all(output: :string))
end

group, FOLDER = ARGV
Dir[File.join(__dir__, group, "*.rb")].sort.each { |file| require file }
work(0)
ObjectSpace.trace_object_allocations_start if ARGV.include?("--trace")
(1..3).each do |round|
  work(round)
  dump(File.join(FOLDER, "#{group}-#{round}.json"))
end
exit!(0) # without the at_exit handlers that were planted
