# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # What is alive after a full GC. It keeps none of the application's objects alive, not even a class.
    class Census
      Site = Struct.new(:class_name, :path, :lineno)
      # The objects of one class. `plain` marks a core class with no override.
      Tally = Struct.new(:class_name, :objects, :size_method, :min_size, :plain)
      # Whatever gains an entry or a word in each call is this large after the warm-up.
      MIN_ENTRIES = Repeater::MIN_CALLS
      MIN_BYTES = 4 * MIN_ENTRIES
      STALE_COPIES = 2 # leftovers on the machine's stack can keep a few dead objects alive

      # Live objects by class name.
      attr_reader :counts
      # Objects that are made from now on have at least this allocation generation.
      attr_reader :generation

      def self.site_of(object)
        Site.new(Objects.class_name(object), ObjectSpace.allocation_sourcefile(object), ObjectSpace.allocation_sourceline(object))
      end

      # Yields each container that can still grow, with its size.
      def initialize(since, &visit)
        GC.start
        @generation = GC.count
        @counts = Hash.new(0)
        # No default blocks: from Ruby 3.4 their Procs are traced to Hash.new, and would pass for the application's.
        @generations = {}
        @sizes = {}
        count(since, visit).each_value { |tally| @counts[tally.class_name] += tally.objects }.clear
      end

      # For each site, how many of its live objects were made from each of these generations to the next.
      def survivors(starts)
        @generations.transform_values do |generations|
          made_since = starts.map { |start| generations.count { |generation| generation >= start } }
          made_since.zip(made_since.drop(1)).map { |since, later| since - later.to_i }
        end
      end

      # The sites that have one live container, with its size. `@log += line` is such a site.
      def sole_containers
        @sizes.select { |_, sizes| sizes.size <= 1 + STALE_COPIES }.transform_values(&:max)
      end

      private

      # This loop runs for every object, and decides how long a check takes.
      def count(since, visit)
        tallies = {}.compare_by_identity
        Objects.each do |object|
          generation = ObjectSpace.allocation_generation(object)
          next if generation && Objects.own?(object)

          tally = (tallies[ObjectSpace.internal_class_of(object)] ||= tally_for(object))
          tally.objects += 1
          note(object, tally, generation) if generation && generation >= since
          next unless visit && tally.size_method

          size = tally.size_method.bind_call(object)
          visit.call(object, size) if size >= tally.min_size && !(tally.plain && object.frozen?)
        end
        tallies
      end

      def tally_for(object)
        klass = Objects::CLASS.bind_call(object)
        plain = Objects::SIZES.key?(ObjectSpace.internal_class_of(object))
        Tally.new(Objects.name_of(klass), 0, Objects.size_method(klass), String === object ? MIN_BYTES : MIN_ENTRIES, plain)
      end

      def note(object, tally, generation)
        site = Site.new(tally.class_name, ObjectSpace.allocation_sourcefile(object), ObjectSpace.allocation_sourceline(object))
        return unless site.path

        (@generations[site] ||= []) << generation
        size = tally.size_method&.bind_call(object)
        (@sizes[site] ||= []) << size if size && size >= MIN_ENTRIES
      end
    end
  end
end
