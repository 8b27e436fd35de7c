# frozen_string_literal: true

module Heapgraph
  # Measures the holders of one suspect. Each is found anew from a lasting object, since the application
  # may replace a holder with a larger copy.
  class SizeProbe
    Locator = Struct.new(:start, :steps) # a step is the name of a reference, or "", and the class that it leads to

    MAX_LISTED_LENGTH = 100_000 # beyond it, listing a holder's members would hold up the application

    def initialize
      @locators = []
      @counts_threads = false
    end

    def add(start, steps)
      @locators << Locator.new(start, steps)
    end

    def count_threads
      @counts_threads = true
    end

    def size
      holders.sum { |holder| Introspection.size(holder) }
    end

    # With several holders, nothing tells which of them has just grown.
    def newest
      all = holders
      all.size == 1 && size <= MAX_LISTED_LENGTH ? Introspection.newest(all.first) : []
    end

    # Those of `objects` that a holder still has.
    def still_held(objects)
      is_held = objects.each_with_object({}.compare_by_identity) { |object, all| all[object] = false }
      holders.each { |holder| Introspection.members(holder).each { |member| is_held[member] = true if is_held.key?(member) } }
      is_held
    end

    private

    def holders
      return [Thread.list] if @counts_threads

      @locators.flat_map do |locator|
        locator.steps.inject([locator.start]) do |owners, (name, class_name)|
          owners.flat_map { |owner| Introspection.held_by(owner, name) }.select { |held| Introspection.class_name(held) == class_name }
        end
      end
    end
  end
  private_constant :SizeProbe
end
