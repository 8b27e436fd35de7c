# heapgraph hunt -- ruby runaway.rb
# => right: it was killed while runaway_report filled `rows`, at line 7. The program kills itself, as Linux would.
def serve = Array.new(2000) { |i| "row #{i}" }.size
def runaway_report
  rows = []
  loop do
    200.times { rows << { body: "y" * 20_000 } }
    Process.kill(:KILL, $$) if File.read("/proc/self/statm").split[1].to_i * 4096 > 450e6
    sleep 0.15
  end
end
Thread.new { sleep Float(ENV.fetch("QUIET", 30)); runaway_report }
loop { serve; sleep 0.05 }
