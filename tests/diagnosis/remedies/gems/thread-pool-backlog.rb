require "concurrent"
module Uploads
  POOL = Concurrent::FixedThreadPool.new(1)
  POOL.post { sleep }
end
step { |number| Uploads::POOL.post("upload #{number} " * 20) { |text| text } }
