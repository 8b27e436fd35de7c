# A WeakMap of objects that come and go, beside a small leak.
Visit = Struct.new(:path)
module Visits
  ALL = []
  CURRENT = []
  INDEX = ObjectSpace::WeakMap.new
end

def work(number) = Visits::ALL << Visit.new("/page/#{number}")

def before_dump(round)
  Visits::CURRENT.replace(Array.new([0, 3000, 100, 9000][round]) { Object.new.tap { Visits::INDEX[_1] = true } })
end
