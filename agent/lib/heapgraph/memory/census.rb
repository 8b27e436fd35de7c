# frozen_string_literal: true

module Heapgraph
  # The largest containers, found without a dump or a collection. Some may be garbage.
  module Census
    MAX_COUNT = 100
    # The least size of each type, and the bytes that one entry takes in the container itself.
    TYPES = { Array => [100, 8], Hash => [100, 40], String => [16_384, 1], Thread::Queue => [100, 8] }.freeze

    # Gives [address, class, size, bytes] of each, largest first.
    def self.take
      ClassHistogram.check_listable
      found = TYPES.flat_map do |type, (least, entry_bytes)|
        size = Introspection::SIZES.fetch(type)
        large = []
        ObjectSpace.each_object(type) do |container|
          entries = size.bind_call(container)
          large << [container, entries, entries * entry_bytes] if entries >= least
        rescue TypeError # a Queue that is still being made
          next
        end
        large
      end
      found.max_by(MAX_COUNT, &:last).map { |container, *sizes| [Core.address(container), Introspection.class_name(container), *sizes] }
    end
  end
  private_constant :Census
end
