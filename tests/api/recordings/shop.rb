# Leaks until it is killed at HEAPGRAPH_LIMIT. On the way, one export makes a peak.
Order = Struct.new(:number, :note)

class Audit
  def self.orders = (@orders ||= [])
end

def checkout(number)
  Array.new(1000) { |row| "row #{row}" }
  4.times { Audit.orders << Order.new(number, "SEKRET #{number} " * 500) }
end

def export
  rows = []
  80.times { rows << ("x" * 500_000).tap { |row| 8.times { row.sum } } }
  sleep 3
  rows.each(&:clear)
end

limit = Integer(ENV.fetch("HEAPGRAPH_LIMIT"))
1.step do |number|
  Heapgraph.label("checkout") { checkout(number) }
  Heapgraph.label("export") { export } if number == 100 && ENV["EXPORT"]
  sleep 0.01
  Process.kill(:KILL, $$) if File.read("/proc/self/statm").split[1].to_i * 4096 > limit
end
