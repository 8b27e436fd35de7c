require "request_store"
step { |number| RequestStore.store["user:#{number}"] = "user #{number} " * 20 }
