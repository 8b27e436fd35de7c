# frozen_string_literal: true

module Heapgraph
  # Measures the holders of one suspect. Each is found anew from a lasting object, since the application
  # may replace a holder with a larger copy.
  class SizeProbe
    Route = Struct.new(:start, :steps) # a step is the name of a reference, or "", and the class that it leads to

    LONGEST_LISTED = 100_000 # beyond it, listing a holder's members would hold up the application

    def initialize
      @routes = []
      @counts_threads = false
    end

    def add(start, steps)
      @routes << Route.new(start, steps)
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
      all.size == 1 && size <= LONGEST_LISTED ? Introspection.newest(all.first) : []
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

      @routes.flat_map do |route|
        route.steps.inject([route.start]) do |owners, (name, class_name)|
          owners.flat_map { |owner| Introspection.held_by(owner, name) }.select { |held| Introspection.class_name(held) == class_name }
        end
      end
    end
  end
  private_constant :SizeProbe
end
