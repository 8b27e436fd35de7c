# A server that leaks, with secrets in its command line, its environment and every kind of key.
require "ostruct"

def secret(kind) = "SEK" + "RET" + kind

Ticket = Struct.new(:code)

module Vault
  BY_TOKEN = { secret("string") => [], secret("symbol").to_sym => [], secret("a\"]b") + secret("quoted") => [] }
  OPEN = OpenStruct.new(secret("field") => [])
  PATTERN = Regexp.new(secret("regexp"))

  def self.add(number)
    BY_TOKEN.each_value { |list| list << Ticket.new(secret("value") + number.to_s) } # the line
    OPEN[secret("field")] << RuntimeError.new(secret("message"))
    (Thread.current[secret("local").to_sym] ||= []) << secret("held") * 2
  end
end

File.write(ENV["READY"], "") if ENV["READY"]
Thread.new do
  Thread.current.name = secret("thread")
  (0..).each do |number|
    Vault.add(number)
    Array.new(40) { |row| "row #{row}" }
    sleep 0.1 if number % 10 == 0
  end
end.join
