# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # Measures over several rounds what keeps growing. There are three kinds of evidence:
    # a container that gains entries, a container that is replaced by ever longer copies, and
    # a site whose objects of every round stay alive while their class's count rises to match.
    class Growth
      Container = Struct.new(:object, :sizes, :copied, :per_call)
      Site = Struct.new(:class_name, :location, :per_call)

      # A cache that is filling up slows down. A leak keeps at least this share of its rate.
      MIN_RATE_RATIO = 0.5
      # A sliding window replaces all its members within this share of the calls. A backlog takes longer.
      TURNOVER_SHARE = 0.1

      attr_reader :containers

      def initialize(repeater)
        @repeater = repeater
        @calls = []
        @containers = []
        @sites = {}
      end

      def calls
        @calls.sum
      end

      def lasts?(rounds)
        take_first_census
        return false unless rounds.all? { |limit| grows_in?(limit) }

        @sites = leaking_sites
        @containers = confirmed(growing_containers, copied_containers)
        !(@sites.empty? && @containers.empty?)
      end

      def sites
        @sites.values
      end

      # How many more objects of the class are alive after each call.
      def net_per_call(class_name)
        rises(counts_of(class_name)).sum.fdiv(calls)
      end

      def new?(object)
        (ObjectSpace.allocation_generation(object) || -1) >= @censuses.first.generation
      end

      # The leaking site that made this object, if any did.
      def site_of(object)
        @sites[Census.site_of(object)] if new?(object)
      end

      private

      def take_first_census
        @first_sizes = {}
        @censuses = [Census.new(@repeater.generation) { |object, size| @first_sizes[Objects::ID.bind_call(object)] = size }]
      end

      def grows_in?(limit)
        @calls << @repeater.repeat(limit) { @containers.reject! { |container| fell_back?(container) } }
        @containers.each { |container| container.sizes << Objects.size(container.object) }
        @containers.select! { |container| rises(container.sizes).then { |all| all.all?(&:positive?) || all.all?(&:negative?) } }
        @censuses << (@first_sizes ? take_second_census : Census.new(@censuses.first.generation))
        @containers.any? { |container| rising?(container.sizes) } || rising_classes? || !copied_sizes.empty?
      end

      def take_second_census
        census = Census.new(@censuses.first.generation) do |object, size|
          first = @first_sizes[Objects::ID.bind_call(object)]
          @containers << Container.new(object, [first, size]) if first && first != size
        end
        @first_sizes = nil
        census
      end

      # A batch that was flushed, or a cache that was pruned.
      def fell_back?(container)
        rising?(container.sizes) && Objects.size(container.object) <= container.sizes[-2]
      end

      def rising_classes?
        @censuses.last.survivors([@censuses.first.generation]).each_key.any? { |site| rising?(counts_of(site.class_name)) }
      end

      # A full cache keeps new objects too, but lets as many old ones go.
      def leaking_sites
        @censuses.last.survivors(@censuses[0..-2].map(&:generation)).filter_map do |site, survivors|
          next unless steady?(survivors)

          per_call = survivors[0..-2].sum.fdiv(@calls[0..-2].sum) # some of the last round's may yet be released
          net_rises = rises(counts_of(site.class_name))
          next unless net_rises.zip(@calls).all? { |rise, calls| rise >= per_call * calls * MIN_RATE_RATIO }

          [site, Site.new(site.class_name, Location.new(site.path, site.lineno), per_call)]
        end.to_h
      end

      # Entries that move from a pool to a list of those in use are no growth.
      def growing_containers
        losses = @containers.map { |container| rises(container.sizes).map(&:-@) }
        @containers.select { |container| rises(container.sizes).then { |gains| steady?(gains) && !losses.include?(gains) } }
      end

      def copied_sizes
        sole = @censuses.map(&:sole_containers)
        sole.last.to_h { |site, _| [site, sole.map { |sizes| sizes[site] }] }.select { |_, sizes| sizes.all? && rising?(sizes) }
      end

      # By site, the copy that is alive now.
      def copied_containers
        sizes = copied_sizes.select { |_, series| steady?(rises(series)) }
        sole_containers_of(sizes.keys).to_h { |site, object| [site, Container.new(object, sizes[site])] }
      end

      def sole_containers_of(sites)
        found = {}
        return found if sites.empty?

        GC.start
        Objects::SIZES.each_key do |type|
          Objects.each(type) do |object|
            next unless new?(object) && sites.include?(site = Census.site_of(object))

            found[site] = object if Objects.size(object) > (found[site] ? Objects.size(found[site]) : 0)
          end
        end
        found
      end

      # A few more calls must leave some of a container's members in it, and all of a copy's in the next copy.
      def confirmed(growing, copies)
        return [] if growing.empty? && copies.empty?

        members = growing.map { |container| Objects.members(container.object) }
        @repeater.repeat(Repeater::Limit.new((calls * TURNOVER_SHARE).ceil))
        kept = growing.zip(members).filter_map { |container, before| container if before.nil? || kept_of(before, container.object) > 0 }
        sole_containers_of(copies.keys).each do |site, copy|
          kept << Container.new(copy, copies[site].sizes, true) if extends?(copy, copies[site].object)
        end
        kept.each { |container| container.per_call = (container.sizes.last - container.sizes.first).fdiv(calls) }
      end

      def extends?(copy, original)
        return false unless Objects.size(copy) > Objects.size(original)
        return copy.b.include?(original.b) if String === copy

        members = Objects.members(original)
        members && kept_of(members, copy) == members.size
      end

      def kept_of(members, container)
        present = {}.compare_by_identity
        Objects.members(container).each { |member| present[member] = true }
        members.count { |member| present.key?(member) }
      end

      def counts_of(class_name)
        @censuses.map { |census| census.counts[class_name] }
      end

      def rises(series)
        series.each_cons(2).map { |before, after| after - before }
      end

      def rising?(series)
        rises(series).all?(&:positive?)
      end

      def steady?(gains)
        gains.all?(&:positive?) && gains.last.fdiv(@calls.last) >= gains.first.fdiv(@calls.first) * MIN_RATE_RATIO
      end
    end
  end
end
