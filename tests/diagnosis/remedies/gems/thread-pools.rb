require "concurrent"
step(every: 10) do
  done = Concurrent::Event.new
  Concurrent::FixedThreadPool.new(1).post { done.set }
  done.wait
end
