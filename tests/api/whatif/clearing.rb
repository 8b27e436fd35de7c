# frozen_string_literal: true

# ruby clearing.rb FOLDER
# Dumps, clears one of two holders, dumps, clears the other and a queue, and dumps again. Prints their addresses.
require "objspace"

class Login
  def initialize(number, realm)
    @agent = "Browser/#{number} ".ljust(900, "x")
    @roles = ["user #{number}", realm]
  end
end

Job = Struct.new(:payload)
REALM = +"shared by all"
BY_ID = {}
ONLINE = []
JOBS = Queue.new

def fill
  500.times do |number|
    login = Login.new(number, REALM)
    BY_ID["id:#{number}".freeze] = login
    ONLINE << login if number.even?
    JOBS << Job.new("job #{number} ".ljust(900, "y"))
  end
end

def snapshot(name)
  2.times { GC.start }
  File.open(File.join(ARGV[0], "#{name}.json"), "w") { |file| ObjectSpace.dump_all(output: file) }
end

# In threads, so that no stale slot of the main stack holds one of the objects.
Thread.new { fill }.join
puts([BY_ID, ONLINE, JOBS].map { |holder| ObjectSpace.dump(holder)[/0x\h+/] })
snapshot("full")
Thread.new { BY_ID.clear }.join
snapshot("one")
Thread.new { [ONLINE, JOBS].each(&:clear) }.join
snapshot("all")
