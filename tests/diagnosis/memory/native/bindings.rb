require "ffi"

# Planted: a C function returns memory that its caller must free. `strdup` runs without Ruby's lock.
# FFI looks the functions up in the C library, where a preloaded jemalloc does not replace them.
module Bindings
  extend FFI::Library
  ffi_lib FFI::Library::LIBC
  attach_function :strdup, [:string], :pointer, blocking: true
  attach_function :free, [:pointer], :void
  attach_function :malloc, [:size_t], :pointer
  TEXT = "x" * 4000

  def self.request(_number)
    3.times { free(strdup(TEXT)) }
    strdup(TEXT).read_string # leaks
    free(malloc(9000))
    malloc(4000).write_string("label") # leaks
  end
end
