# ruby -rheapgraph/base simulated.rb CASE DAYS [STEP]
# Records days in seconds. The process, its memory and its dumps are real; only the agent's clock is set by the program.
NOW = [Time.now.to_f - (Float(ARGV[1]) * 86_400) - 3600]
Heapgraph.const_get(:Clock).singleton_class.prepend(Module.new do
  def now = super + NOW[0]
  def epoch = NOW[0] += 0.001
end)
Heapgraph.const_get(:Recorder).prepend(Module.new { def start; end }) # the loop below steps it
at_exit { RECORDER.note_ending("exited") }.then { Heapgraph::Agent.start }
RECORDER = Heapgraph.const_get(:Recording).recorder
JOBS = RECORDER.instance_variable_get(:@jobs)
Session = Struct.new(:user, :expires, :cart)
Entry = Struct.new(:id, :body)

module Shop
  SESSIONS = {}
  PAGES = {}
  PRODUCTS = Array.new(5000) { |id| { id: id, name: "product number #{id}" } }
  @audit = []
  @requests = 0

  class << self
    attr_reader :audit

    def serve(now, leaked_bytes)
      SESSIONS[@requests += 1] = Session.new("user #{@requests}", now + 7200, [PRODUCTS.sample])
      SESSIONS.shift while SESSIONS.first.last.expires < now
      PAGES[rand(400)] ||= "page " * 200
      PAGES.clear if (@requests % 9001).zero?
      Array.new(1500) { |row| "row #{row}" }
      Shop.audit << Entry.new(@requests, "x" * leaked_bytes) if leaked_bytes.positive?
    end
  end
end

# A request every half minute on average: a fifth as many at night, and most in the afternoon.
def traffic(now, seconds) = seconds / 30.0 * (1 + (0.8 * Math.sin(now / 86_400 * 2 * Math::PI)))

srand(1)
began, owed = NOW[0], 0
bytes_a_day = { "healthy" => 0, "slow" => 50e6, "late" => 50e6, "fast" => 30e9 }.fetch(ARGV[0])
while (age = NOW[0] - began) < Float(ARGV[1]) * 86_400
  NOW[0] += (seconds = (age / 10).clamp(10, Float(ARGV[2] || 3600)))
  is_leaking = ARGV[0] != "late" || age > 0.8 * Float(ARGV[1]) * 86_400
  count, owed = (owed + (ARGV[0] == "fast" ? seconds : traffic(NOW[0], seconds))).divmod(1)
  bytes = is_leaking ? (bytes_a_day / (ARGV[0] == "fast" ? 86_400 : 2880)).to_i : 0
  count.times { |turn| Shop.serve(NOW[0] - (seconds * (1 - turn.fdiv(count))), bytes) }
  3.times do
    RECORDER.step
    Thread.instance_method(:join).bind_call(JOBS.instance_variable_get(:@job) || Thread.new {})
  end
  limit = Heapgraph.const_get(:Sizes).setting("HEAPGRAPH_LIMIT")
  Process.kill(:KILL, $$) if limit && File.read("/proc/self/statm").split[1].to_i * 4096 > limit
end
