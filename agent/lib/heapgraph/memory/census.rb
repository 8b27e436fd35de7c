# frozen_string_literal: true

module Heapgraph
  # The largest containers, found without a dump or a collection. Some may be garbage.
  module Census
    MAX_COUNT = 100
    # The least size of each type, and the bytes that one entry takes in the container itself.
    TYPES = { Array => [100, 8], Hash => [100, 40], String => [16_384, 1], Thread::Queue => [100, 8] }.freeze

    class << self
      # Gives [address, class, size, bytes] of each, largest first.
      def take(count = MAX_COUNT)
        large.max_by(count, &:last).map { |container, *sizes| [Core.address(container), Introspection.class_name(container), *sizes] }
      end

      def containers_at(addresses)
        large.map(&:first).select { |container| addresses.include?(Core.address(container)) }
      end

      private

      def large
        ClassHistogram.check_listable
        TYPES.flat_map { |type, (least, entry_bytes)| Heap.whole { large_of(type, least, entry_bytes) } }
      end

      def large_of(type, least, entry_bytes)
        size = Introspection::SIZES.fetch(type)
        # On Ruby 2.7, bind_call makes an object. A direct call is as safe where nothing overrides the method.
        name = size.name
        plain = type if type.instance_method(name) == size
        found = []
        ObjectSpace.each_object(type) do |container|
          entries = plain.equal?(ObjectSpace.internal_class_of(container)) ? container.__send__(name) : size.bind_call(container)
          found << [container, entries, entries * entry_bytes] if entries >= least
        rescue TypeError # a Queue that is still being made
          next
        end
        found
      end
    end
  end
  private_constant :Census
end
