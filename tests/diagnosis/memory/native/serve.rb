# frozen_string_literal: true

# ruby serve.rb CASE...: four threads call the `request` of each case. For each number on standard input,
# it waits for that many more requests, and answers. In a case, `# leaks` marks each line that is to blame.
CASES = ARGV.map do |name|
  load File.join(__dir__, "#{name}.rb")
  Object.const_get(name.capitalize)
end
served = 0
Thread.abort_on_exception = true
4.times do
  Thread.new do
    loop do
      served += 1
      CASES.each { |each| each.request(served) }
      sleep Float(ENV.fetch("PAUSE", 0.004))
    end
  end
end

$stdout.sync = true
$stdin.each_line do |count|
  goal = served + Integer(count)
  sleep 0.01 while served < goal
  puts served
end
sleep
