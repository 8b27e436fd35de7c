# Holds one object of each class in Mark in a different way, says "ready" and waits.
require "java"
require "set"
require "weakref"

module Mark
  %i[Global ClassVariable ClassLevel Late Wide Local SharedLocal Bound Self FiberLocal ThreadVariable Stack
     JavaList Static Member SubMember Key ByKey BySymbol ByNumber ByHugeNumber ByNil Default Only Second
     Shifted Copied InSet Queued Walked Soft Weak Accented Option].each { |name| const_set(name, Class.new) }
end

module Shop
  Pair = Struct.new(:left, :right)
  class Couple < Pair; end

  class Till
    @@drawer = Mark::ClassVariable.new
    @receipts = Mark::ClassLevel.new

    def initialize
      @open = true
    end
  end

  class Café
    def initialize
      @crème = Mark::Accented.new
    end
  end

  class Wide
    class_eval "def initialize; #{(0..58).map { |n| "@v#{n} = " }.join}nil; @last = Mark::Wide.new; end"
  end

  def self.closure(captured)
    -> { captured }
  end

  def self.closures(shared)
    [-> { shared }, -> { shared }]
  end

  def self.scope(bound)
    binding
  end

  def self.plant
    $till = Mark::Global.new
    const_set(:LATE, Till.new).instance_variable_set(:@late, Mark::Late.new)
    const_set(:WIDE, Wide.new)
    const_set(:CAFE, Café.new)
    const_set(:CLOSURE, closure(Mark::Local.new))
    const_set(:CLOSURES, closures(Mark::SharedLocal.new))
    const_set(:SCOPE, scope(Mark::Bound.new))
    const_set(:BLOCK, Mark::Self.new.instance_eval("proc {}"))
    const_set(:PAIR, Pair.new(1, Mark::Member.new))
    const_set(:COUPLE, Couple.new(Mark::SubMember.new))
    const_set(:TABLE, Hash.new(Mark::Default.new)).update(
      Mark::Key.new => Mark::ByKey.new, gift: Mark::BySymbol.new, 4200 => Mark::ByNumber.new,
      2**40 => Mark::ByHugeNumber.new, nil => Mark::ByNil.new
    )
    const_set(:OPTIONS, const_set(:Options, Class.new(Hash)).new).update(a: 1, b: Mark::Option.new)
    const_set(:ONE, [Mark::Only.new])
    const_set(:TWO, [nil, Mark::Second.new])
    const_set(:SHIFTED, [0, 1, 2, Mark::Shifted.new, 4]).shift(2)
    const_set(:ORIGINAL, [0, 1, 2, Mark::Copied.new, 4] * 1)
    const_set(:COPY, ORIGINAL[0, 5])
    const_set(:SET, Set[Mark::InSet.new])
    const_set(:QUEUE, Queue.new) << 1 << 2 << Mark::Queued.new << 3
    const_set(:LIST, java.util.ArrayList.new).add(Mark::JavaList.new)
    java.lang.System.properties.put("planted", Mark::Static.new)
    const_set(:SOFT, java.lang.ref.SoftReference.new(Mark::Soft.new))
    const_set(:WEAK, WeakRef.new(Mark::Weak.new))
    const_set(:ANONYMOUS, Class.new(Till).new)
    const_set(:WALKED, (0...300).to_h { |n| ["key #{n}", n == 200 ? Mark::Walked.new : "value #{n}"] })
    const_set(:VALUES, ["snow ☃".freeze, "\xFFx".b, :"sn☃w", -123_456, 1.5, -(2**70), "abcdefghij"[7, 3]])
    nil
  end
end

Thread.new { Shop.plant }.join
started = Queue.new
WORKER = Thread.new do
  Thread.current.name = "worker"
  Thread.current[:request] = Mark::FiberLocal.new
  Thread.current.thread_variable_set(:user, Mark::ThreadVariable.new)
  on_stack = Mark::Stack.new
  started << true
  sleep
  on_stack
end
started.pop
Shop::WALKED.each do
  $stdout.puts "ready"
  $stdout.flush
  $stdin.gets
  break
end
