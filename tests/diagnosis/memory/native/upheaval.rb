# frozen_string_literal: true

# ruby upheaval.rb ROUNDS: calls malloc wherever Ruby's stack is being made, switched, moved or taken down.
require "fiddle"
require "zlib"
require "openssl"
Warning[:experimental] = false

def descend(depth, &block)
  depth.zero? ? block.call : [1].each { descend(depth - 1, &block) }
end

def churn
  Zlib::Inflate.inflate(Zlib::Deflate.deflate("#{"text " * 2000}#{rand}")) # without the lock
  OpenSSL::Digest.digest("SHA256", "text") # its thread-local state is freed after Ruby has left the thread
  eval("proc { |number| [number] * 100 }", binding, "made-#{rand(1000)}.rb").call(1)
  descend(3) { binding && proc { descend(2) { proc {} } }.call } # variables move to the heap, under compiled code too
  Enumerator.new { |each| 3.times { each << ("x" * 1000) } }.next
  Fiber.new { Fiber.yield("y" * 1000) }.tap(&:resume).resume
  Object.new.tap { |object| ObjectSpace.define_finalizer(object, FINALIZER) }
end

# A thread that Ruby does not know of, whose whole work is `strdup`.
def foreign_thread
  id = Fiddle::Pointer.malloc(8, Fiddle::RUBY_FREE)
  call = ->(name, *arguments) { Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], [Fiddle::TYPE_VOIDP] * arguments.size, Fiddle::TYPE_INT).call(*arguments) }
  call.call("pthread_create", id, nil, Fiddle::Handle::DEFAULT["strdup"], id).zero? or abort "no thread"
  call.call("pthread_join", id.ptr, nil)
end

FINALIZER = proc { "z" * 1000 }
Thread.report_on_exception = false
trap("USR1") { "s" * 1000 }
Integer(ARGV[0]).times do |round|
  threads = [Thread.new { 5.times { churn } }, Thread.new { descend(200) { churn } }, Thread.new { churn && raise }]
  victim = Thread.new { loop { churn && Thread.pass } }
  foreign_thread
  Process.kill("USR1", Process.pid)
  GC.start
  threads.each { |thread| thread.join rescue nil }
  victim.kill.join
  GC.compact if (round % 5).zero? && RUBY_VERSION >= "3" # beside a thread without the lock it is a known race
  abort "a fork failed" unless Process.wait2(fork { Thread.new { churn }.join }).last.success?
end
if defined?(Ractor)
  Array.new(2) { Ractor.new { Array.new(200) { |number| "r" * (1000 + number) }.size } }.each do |ractor|
    ractor.respond_to?(:value) ? ractor.value : ractor.take
  end
end
Thread.new { loop { churn && Thread.pass } } # it is still at work when the process ends
puts "done"
