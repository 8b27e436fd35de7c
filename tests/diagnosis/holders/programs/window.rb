# Every entry is replaced before each dump. Only the load rises.
Event = Struct.new(:id, :at)
module Recent
  WINDOW = []
end

def work(_number) = nil

def before_dump(round)
  Recent::WINDOW.replace(Array.new(1800 + 200 * round) { |id| Event.new(id, "r#{round}-#{id}") })
  ARGV.include?("compact") ? GC.compact : GC.start
end
