# @total_size is named like a limit, but counts what the log holds.
class Log
  def initialize = (@lines = []; @total_size = 0)
  def <<(line) = (@lines << line; @total_size += line.size)
end
LOG = Log.new

def work(number) = LOG << "line #{number} #{"x" * 100}"
