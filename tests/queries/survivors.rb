# frozen_string_literal: true

# Churns a cache, so that new objects take over the slots of their like. Each Token's serial number tells the truth.
#   ruby survivors.rb traced|sampled|untraced FOLDER
# writes 1.json to 3.json, compacts the heap, and writes 4.json. A forked child writes 1.json.
require "objspace"
mode, folder = ARGV
ObjectSpace.trace_object_allocations_start if mode == "traced"

class Token
  def initialize(serial)
    @serial = "serial #{serial}"
  end
end

CACHE = []
serial = 0
random = Random.new(1)

dump = lambda do |number|
  GC.start
  File.open("#{folder}/#{number}.json", "w") { |file| ObjectSpace.dump_all(output: file) }
end

(1..4).each do |number|
  4.times do |batch|
    ObjectSpace.trace_object_allocations_start if mode == "sampled" && batch == 3
    300.times { CACHE << Token.new(serial += 1) }
    CACHE.reject! { random.rand < 0.2 }
    GC.start
  end
  GC.compact if number == 4
  number == 1 ? Process.wait(fork { dump.call(number) }) : dump.call(number)
  next unless mode == "sampled"

  ObjectSpace.trace_object_allocations_stop
  ObjectSpace.trace_object_allocations_clear
end
