# Four busy threads, and a fifth that once holds 90 MB in a local variable. It ends soon after.
def export
  rows = []
  60.times do
    50.times { |n| rows << "row #{n} ".ljust(30_000) }
    IO.select(nil, nil, nil, 0.02) # as for a database
  end
  sleep 0.05 until Dir["#{ARGV[0]}/*/peak-*.json"].any?
  rows.size
end

4.times { Thread.new { loop { Heapgraph.label("browse") { Array.new(500) { |i| "item #{i}" } }; sleep 0.005 } } }
sleep 1
Thread.new { Heapgraph.label("export") { export } }.join
sleep 0.05 while Heapgraph.const_get(:Children).copies.any? # the hunt hears nothing during a dump
sleep 3
