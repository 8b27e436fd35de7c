# frozen_string_literal: true

# ruby -r AGENT run.rb PROGRAM FOLDER [ARGUMENT]
# Calls the program's `work` with numbers that never repeat, and writes three dumps.
require "objspace"

program, folder, ARGUMENT = ARGV
require_relative program
ROUND = 200 unless defined?(ROUND)

4.times do |round|
  ObjectSpace.trace_object_allocations_start if round == 1 && ARGUMENT != "untraced"
  ROUND.times { |number| work(round * ROUND + number) }
  200_000.times { Object.new } # the garbage of a process at work
  before_dump(round) if respond_to?(:before_dump, true)
  Heapgraph.dump(File.join(folder, "#{round}.json")) if round.positive?
end
exit!(0)
