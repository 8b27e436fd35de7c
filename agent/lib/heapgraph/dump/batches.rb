# frozen_string_literal: true

module Heapgraph
  # Names a copy's objects with little memory. Naming makes several times the heap's size in garbage, and collecting that
  # would write to pages that the copy shares with the application. So short-lived copies of the copy each name a part.
  class Batches
    OBJECT_BYTES = 80 # of a slot, with its share of a page that is copied for it
    OBJECTS_AT_ONCE = 16

    # `fork` runs a block in a copy, and returns its value as text.
    def initialize(sidecar, garbage_bytes, addresses, &fork)
      @sidecar = sidecar
      @garbage_bytes = garbage_bytes
      @fork = fork
      @names = Names.new(sidecar, heap_holds_still: true, addresses: addresses)
    end

    # Naming an object makes at least one more. A batch that makes more garbage takes several copies.
    def write
      size = @garbage_bytes.to_i / OBJECT_BYTES
      batch = [Names::GLOBALS]
      ObjectSpace.each_object { |object| name_all(batch) if (batch << object).size == size }
      name_all(batch)
    end

    private

    def name_all(batch)
      at = pair = 0
      @sidecar.flush
      at, pair, @sidecar.name_count = @fork.call { name_some(batch, at, pair) }.split(" ").map(&:to_i) while at < batch.size
      batch.clear
    end

    # Returns where the next copy goes on, which may be in the middle of a Hash.
    def name_some(batch, at, pair)
      full = allocated_bytes + @garbage_bytes
      while at < batch.size
        pair = @names.write(batch[at], from_pair: pair) { allocated_bytes > full }
        break if pair.positive? || (((at += 1) % OBJECTS_AT_ONCE).zero? && allocated_bytes > full)
      end
      @sidecar.flush
      [at, pair, @sidecar.name_count].join(" ")
    end

    def allocated_bytes
      (GC.stat(:total_allocated_objects) * OBJECT_BYTES) + GC.stat(:malloc_increase_bytes)
    end
  end
  private_constant :Batches
end
