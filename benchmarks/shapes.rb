# frozen_string_literal: true

# Writes a dump of an awkward shape: ruby shapes.rb SHAPE OUT.json
# Prints the address of the object that is hardest to explain.
require "objspace"

Link = Struct.new(:next)
Referrer = Struct.new(:shared)

module Kept
  target =
    case ARGV.fetch(0)
    when "list"
      last = Link.new
      HEAD = 1_000_000.times.reduce(last) { |link, _| Link.new(link) }
      last
    when "array"
      objects = Array.new(1_000_000) { Object.new }
      ALL = objects * 5
      objects.last
    when "referrers"
      shared = Object.new
      ALL = Array.new(1_000_000) { Referrer.new(shared) }
      shared
    when "classes"
      ALL = Array.new(100_000) { Class.new { def name = "anonymous" }.new }
      ALL.last.class
    end
  puts ObjectSpace.dump(target)[/0x\h+/]
end

GC.start
File.open(ARGV.fetch(1), "w") { |file| ObjectSpace.dump_all(output: file) }
