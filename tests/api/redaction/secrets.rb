# Keeps secrets in every place where a dump or its sidecar has text, and dumps itself three times.
secret = ARGV.fetch(0)
Tenant = Struct.new(:password)

module Vault
  BY_STRING = {}
  BY_SYMBOL = {}
  BY_PINNED_SYMBOL = {}
  BY_NUMBER = {}
end

(1..3).each do |round|
  150.times do |index|
    word = "#{secret}-#{round}-#{index}"
    tenant = -> { Tenant.new(word * 8) }
    Vault::BY_STRING[word] = tenant.call
    Vault::BY_SYMBOL["#{word} symbol".to_sym] = tenant.call
    Vault::BY_NUMBER[Integer(ARGV.fetch(1)) * 10_000 + round * 1000 + index] = tenant.call
    # As a thread-local's key, a symbol is no longer an object of the heap.
    Thread.current["#{word} local"] = tenant.call
    Vault::BY_PINNED_SYMBOL["#{word} local".to_sym] = tenant.call
    Thread.current.thread_variable_set("#{word.tr("-", "_")}_variable", tenant.call)
    (Thread.current["#{secret}_list"] ||= []) << tenant.call
  end
  Heapgraph.dump("tenants-#{round}.json")
end
