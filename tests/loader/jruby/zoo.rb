# jruby zoo.rb ZOO CASE...
# Runs cases of the leak zoo side by side. JRuby cannot dump itself, so it says "ready" and waits where a dump is due.
# Last it prints the cases' answers as JSON, with the size of each holder in place of its address.
ROUND = 1000
zoo, *names = ARGV
sources = names.map { |name| File.expand_path("cases/#{name}.rb", zoo) }
require File.expand_path("background", zoo)
apps = sources.map do |source|
  require source
  App.method(:call) # the next case redefines it
end

$stdout.sync = true
4.times do |round|
  (round * ROUND...(round + 1) * ROUND).each do |number|
    Background.call(number)
    apps.each { |app| app.call(number) }
  end
  next if round.zero?

  puts "ready"
  $stdin.gets
end

require "json"
answers = sources.map do |source|
  answer = eval(File.read(source).split(/^__END__\n/).last, TOPLEVEL_BINDING)
  holders = answer.delete(:holders) || []
  answer.merge(holder_lengths: holders.map { |holder| holder.size if holder.respond_to?(:size) })
end
puts JSON.generate(answers)
