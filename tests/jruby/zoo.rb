# jruby zoo.rb ZOO CASE
# Runs a case of the leak zoo. JRuby cannot dump itself, so it says "ready" and waits where a dump is due.
# Last it prints the case's answer as JSON, with the size of each holder in place of its address.
ROUND = 1000
zoo, name = ARGV
source = File.expand_path("cases/#{name}.rb", zoo)
require File.expand_path("background", zoo)
require source

$stdout.sync = true
4.times do |round|
  (round * ROUND...(round + 1) * ROUND).each do |number|
    Background.call(number)
    App.call(number)
  end
  next if round.zero?

  puts "ready"
  $stdin.gets
end

require "json"
answer = eval(File.read(source).split(/^__END__\n/).last, TOPLEVEL_BINDING)
holders = answer.delete(:holders) || []
puts JSON.generate(answer.merge(holder_lengths: holders.map { |holder| holder.size if holder.respond_to?(:size) }))
