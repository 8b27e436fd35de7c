# frozen_string_literal: true

module Heapgraph
  # Lines that add up to RSS, as `heapgraph memory PID` gives them. Each takes what it claims of what the surer lines have left.
  class Ledger
    PROBE_BYTES = 1_200_000 # the copy that asks malloc takes this much from it

    attr_reader :lines

    def initialize(figures)
      @figures = Hash.new(0).update(figures)
      @left = @figures[:rss_bytes]
      @lines = Hash.new(0)
      take("programs and files", @left - @figures[:anonymous_bytes] + @figures[:library_data_bytes])
      take("ruby slots", @figures[:slot_bytes])
      take("empty slots", @figures[:heap_page_bytes] - @figures[:slot_bytes])
      take("stacks", @figures[:stack_bytes])
      take("jit", @figures[:jit_code_bytes])
      take("jit", @figures[:jit_data_bytes])
      figures.key?(:malloc_used_bytes) ? take_from_malloc : take("ruby contents + native + free inside malloc + unexplained", @left)
    end

    private

    def take(line, claimed)
      @lines[line] += (taken = claimed.clamp(0, @left))
      @left -= taken
    end

    # Memory that was never written to is not resident. It comes off the parts that are likeliest to have some.
    def take_from_malloc
      transient, free = @figures.values_at(:transient_heap_bytes, :malloc_free_bytes)
      used = [@figures[:malloc_used_bytes] - @figures[:jit_data_bytes] - transient - PROBE_BYTES, 0].max
      transient -= (transient + used + free - @left).clamp(0, transient)
      free -= (transient + used + free - @left).clamp(0, free) if @figures[:allocator] == "jemalloc"
      used -= (transient + used + free - @left).clamp(0, used)
      take("transient heap", transient) if @figures[:transient_heap_bytes].positive?
      take("ruby contents + native", used)
      take("free inside malloc", free)
      take("unexplained", @left)
    end
  end
  private_constant :Ledger
end
