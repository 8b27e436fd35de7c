# Six connections with full caches. At each dump more of them are back in the pool, or with "leak" the
# caches keep growing while more connections are checked out.
Statement = Struct.new(:sql)
class Connection
  attr_reader :statements

  def initialize = @statements = []
  def prepare(sql) = @statements << Statement.new(sql)
end

module Pool
  IDLE = Array.new(6) { Connection.new }
  IDLE.each_with_index { |each, at| 100.times { |number| each.prepare("select #{at}, #{number}") } }
end

def busy = Thread.current[:connections] ||= []

def work(number)
  Pool::IDLE << busy.pop until busy.empty?
  Pool::IDLE[number % 6].prepare("select #{number}") if ARGV.include?("leak")
end

def before_dump(round)
  (ARGV.include?("leak") ? [0, 0, 1, 3] : [0, 5, 3, 1])[round].times { busy << Pool::IDLE.pop }
end
