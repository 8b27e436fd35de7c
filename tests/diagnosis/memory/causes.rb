# frozen_string_literal: true

# ruby -rheapgraph_agent causes.rb CAUSE FOLDER: three rounds of work, with a dump after each.
cause, folder = ARGV
KEPT = []

def request(number)
  Array.new(50) { |index| { id: index, text: "row #{number} " * 30 } }.sum { |row| row[:text].size }
end

def descend(depth, &block)
  depth.zero? ? block.call : [1].each { descend(depth - 1, &block) }
end

require "leaky" if %w[native warm_up mapped].include?(cause)

rounds = {
  "healthy" => ->(_) {},
  "strings" => ->(_) { 20_000.times { |number| KEPT << "#{number} #{"x" * 700}" } },
  "native" => ->(_) { 1000.times { Leaky.render(10_000) } },
  "mapped" => ->(_) { Leaky.map(8_000_000) },
  "warm_up" => ->(round) { (3000 / 4**round).times { Leaky.render(10_000) } },
  "fragmentation" => lambda do |round|
    Array.new(4) do
      Thread.new { Array.new(2000 * round) { "x" * 5000 }.each_slice(200) { |slice| KEPT << slice.first } }
    end.each(&:join)
    KEPT.shift(KEPT.size - 40)
  end,
  "burst" => lambda do |round|
    Array.new(1_200_000) { Object.new }.each_slice(200) { |slice| KEPT << slice.first } if round == 2 # the burst
  end,
  "stacks" => lambda do |_|
    deep = Queue.new
    40.times { Thread.new { descend(600) { deep.push(1) && sleep } } }
    40.times { deep.pop }
  end,
  "jit" => lambda do |round|
    methods = KEPT.first || KEPT.push(Array.new(3000) { eval("->(n) { #{"n = (n * 3 + 1) % 1001; " * 30} }") }).first
    methods.first(1000 * round).each { |method| 40.times { method.call(1) } }
  end
}

1.upto(3) do |round|
  1000.times { |number| request(number) }
  rounds.fetch(cause).call(round)
  Heapgraph.dump(File.join(folder, "#{round}.json"))
end
