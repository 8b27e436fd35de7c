require "fiddle"
require "fiddle/import"

# Planted: Fiddle frees only what it is told to. The cache turns over, and the garbage waits for the collector.
module Pointers
  module Libc
    extend Fiddle::Importer
    dlload "libc.so.6"
    extern "void *strdup(const char *)"
  end
  CACHE = Array.new(100) { Fiddle::Pointer.malloc(20_000, Fiddle::RUBY_FREE) }
  TEXT = "x" * 4000

  def self.request(number)
    Fiddle::Pointer.malloc(20_000, Fiddle::RUBY_FREE)
    CACHE[number % CACHE.size] = Fiddle::Pointer.malloc(20_000, Fiddle::RUBY_FREE)
    Fiddle::Pointer.malloc(4000) # leaks
    Fiddle.free(Libc.strdup(TEXT).to_i)
    Libc.strdup(TEXT) # leaks
  end
end
