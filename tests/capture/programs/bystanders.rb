# For each line of input, forks a process that enters the state named there and watches itself for harm.
# That prints its pid, and whether it is about to wait. At SIGTERM it prints the harm and the signals that it has
# seen, and exits. Its status follows.
$stdout.sync = true
Thread.abort_on_exception = true
HARM = []
SIGNALS = []
WORKERS = []
BEATS = {} # of the threads that must still be running at the end
Poke = Class.new(StandardError)
$has_announced = $is_ending = $is_over = false

def expect(what, actual, expected)
  HARM << "#{what} gave #{actual.inspect}" unless actual == expected
end

def words
  Array.new(200) { |n| "word #{n}" * (1 + (n % 9)) }.join
end

def sines
  (1..2000).sum { |n| Math.sin(n) / n }
end

WORDS = words
SINES = sines

def worker(name)
  BEATS[name] = 0
  WORKERS << Thread.new do
    until $is_over
      yield
      BEATS[name] += 1
      Thread.pass # or every turn at Ruby's lock would take 100 ms
    end
  end
end

def announce(manner)
  Thread.handle_interrupt(Poke => :never) { $has_announced ||= puts("#{Process.pid} #{manner}") || true }
end

def busy
  loop do
    yield
    announce "runs"
    Thread.pass
  end
end

def pipe
  reader, $writer = IO.pipe
  reader
end

def blocking_pipe
  require "fcntl"
  pipe.tap { |reader| reader.fcntl(Fcntl::F_SETFL, 0) }
end

# None of the states may return.
WAITS = {
  "sleep" => -> { sleep },
  "timed sleep" => -> { sleep 3600 },
  "join" => -> { Thread.new { expect("a thread's sleep", sleep(3600), nil) }.join },
  "queue" => -> { Thread.new { sleep } && Queue.new.pop },
  "condition" => -> { (lock = Mutex.new).synchronize { ConditionVariable.new.wait(lock, 3600) } },
  "gets" => -> { blocking_pipe.gets },
  "read" => -> { blocking_pipe.read },
  "polling gets" => -> { pipe.gets },
  "polling read" => -> { pipe.read },
  "select" => -> { IO.select([blocking_pipe]) },
  "accept" => -> { require("socket") && TCPServer.new("127.0.0.1", 0).accept },
  "wait" => -> { Process.wait(spawn("cat", in: blocking_pipe)) }
}.freeze

WORK = {
  "collecting" => -> { busy { expect("words", words, WORDS) || GC.start } },
  "malloc" => -> { busy { expect("a string", Array.new(40) { |n| "x" * (n * 500) }.last.count("x"), 19_500) } },
  "floats" => -> { busy { expect("sines", sines, SINES) } },
  "fibers" => -> { busy { expect("fibers", Array.new(20) { |n| Fiber.new { n }.resume }.sum, 190) } },
  "many threads" => lambda do
    8.times { |n| worker(n) { expect("words", words, WORDS) } }
    busy { expect("words", words, WORDS) }
  end,
  # Ruby runs finalizers as postponed jobs.
  "finalizers" => lambda do
    nothing = proc {}
    4.times { |n| worker(n) { 100.times { ObjectSpace.define_finalizer(Object.new, nothing) } && GC.start(full_mark: false) } }
    announce "runs"
    sleep
  end,
  "short threads" => -> { busy { expect("threads", Array.new(4) { Thread.new { words } }.map(&:value), [WORDS] * 4) } },
  # As Timeout does. An error that got lost would stop the worker's beats.
  "raised into" => lambda do
    caught = Queue.new
    trap("TERM") { $is_ending = true } # an error could cut a longer handler short
    Thread.new do
      sleep 0.005 until $is_ending
      report
    end
    Thread.handle_interrupt(Poke => :never) do
      worker(:raiser) { Thread.main.raise(Poke) || caught.pop }
      loop do
        Thread.handle_interrupt(Poke => :immediate) { busy { words } }
      rescue Poke
        caught << true
      end
    end
  end
}.freeze

def report
  seen = BEATS.dup
  sleep 0.001 until BEATS.all? { |name, beats| beats > seen[name] + 1 }
  $is_over = true # Ruby loses a `kill` that arrives during a finalizer
  WORKERS.each(&:join)
  Thread.pass while Thread.main.pending_interrupt?
  puts [*HARM.uniq, *SIGNALS].inspect
  exit
end

def bystand(state)
  (Signal.list.keys - %w[EXIT KILL STOP SEGV BUS ILL FPE VTALRM TERM]).each { |name| trap(name) { SIGNALS << name } }
  trap("TERM") do
    $is_ending = true
    Thread.new { report }
  end
  announce "waits" if WAITS.key?(state)
  WAITS.merge(WORK).fetch(state).call
  HARM << "#{state} ended" unless $is_ending # a trap itself ends the wait for a condition
  sleep
end

puts [*WAITS.keys, *WORK.keys].join(",")
while (line = $stdin.gets)
  puts Process.wait2(fork { bystand(line.chomp) })[1].to_i
end
