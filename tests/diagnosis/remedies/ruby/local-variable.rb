class Importer
  Line = Struct.new(:text)

  def run(numbers, done)
    lines = []
    loop do
      lines << Line.new("line #{numbers.pop} " * 20)
      done << true
    end
  end
end
numbers = Queue.new
done = Queue.new
Thread.new { Importer.new.run(numbers, done) }
step { |number| numbers.push(number) && done.pop }
