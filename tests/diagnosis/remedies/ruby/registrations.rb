module Webhooks
  RetryHandler = Struct.new(:text)
  ALL = []
end
step { |number| Webhooks::ALL << Webhooks::RetryHandler.new("tenant #{number} " * 20) }
