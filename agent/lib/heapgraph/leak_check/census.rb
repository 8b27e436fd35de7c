# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # What is alive after a full GC. It keeps none of the application's objects alive, not even a class.
    class Census
      Site = Struct.new(:class_name, :location)
      # Whatever gains an entry in each call is this large after the warm-up.
      MIN_SIZE = Repeater::MIN_CALLS

      # Live objects by class name.
      attr_reader :counts
      # Objects that are made from now on have at least this allocation generation.
      attr_reader :generation

      def self.site_of(object)
        Site.new(Objects.class_name(object), Objects.location(object))
      end

      # Yields each container that can still grow, with its size.
      def initialize(since = GC.count, &visit)
        GC.start
        @generation = GC.count
        @generations = Hash.new { |all, site| all[site] = [] }
        @sizes = Hash.new { |all, site| all[site] = [] }
        @counts = Hash.new(0)
        count(since, visit).each { |klass, (objects, _)| @counts[Objects.name_of(klass)] += objects }.clear
      end

      # For each site, how many of its live objects were made from each of these generations to the next.
      def survivors(starts)
        @generations.transform_values do |generations|
          made_since = starts.map { |start| generations.count { |generation| generation >= start } }
          made_since.zip(made_since.drop(1)).map { |since, later| since - later.to_i }
        end
      end

      # The sites that have exactly one live container, with its size. `@log += line` is such a site.
      def sole_containers
        @sizes.select { |_, sizes| sizes.one? }.transform_values(&:first)
      end

      private

      def count(since, visit)
        classes = {}.compare_by_identity
        ObjectSpace.each_object do |object|
          generation = ObjectSpace.allocation_generation(object)
          next if generation && Objects.own?(object)

          klass = Objects::CLASS.bind_call(object)
          tally = classes[klass] ||= [0, Objects.size_method(klass)]
          tally[0] += 1
          is_new = generation && generation >= since
          size = tally[1]&.bind_call(object) if is_new || visit
          note(object, generation, size) if is_new
          visit.call(object, size) if visit && size && size >= MIN_SIZE && !Objects::FROZEN.bind_call(object)
        end
        classes
      end

      def note(object, generation, size)
        site = Census.site_of(object)
        return unless site.location

        @generations[site] << generation
        @sizes[site] << size if size && size >= MIN_SIZE
      end
    end
  end
end
