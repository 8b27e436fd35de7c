# frozen_string_literal: true

# ruby gem_alone.rb FEATURE NEEDED...: prints the bytes of the objects that requiring FEATURE makes and keeps.
require "objspace"
feature, *needed = ARGV
needed.each { |each| require each }
Gem.try_activate(feature)
ObjectSpace.trace_object_allocations_start
require feature
GC.start
ObjectSpace.trace_object_allocations_stop
traced = ObjectSpace.dump_all(output: :string).b.each_line.grep(/"generation":/)
puts(traced.sum { |line| line[/"memsize":(\d+)/, 1].to_i })
