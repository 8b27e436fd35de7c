# Leaks slowly, has a cache that expires, and now and then builds a large export.
module Shop
  VISITS = []
  SESSIONS = {}
  LOCK = Mutex.new
end

run(lambda do |env|
  now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  Shop::LOCK.synchronize do
    Shop::SESSIONS[now] = "session " * 50
    Shop::SESSIONS.shift while Shop::SESSIONS.first[0] < now - 30
  end
  Shop::VISITS << ("visit " * 1000)
  rows = env["PATH_INFO"] == "/export" ? Array.new(200_000) { |row| "row #{row} " * 30 } : Array.new(500) { |row| "row #{row}" }
  [200, { "content-type" => "text/plain" }, [env["PATH_INFO"] == "/metrics" ? Heapgraph.metrics : rows.size.to_s]]
end)
