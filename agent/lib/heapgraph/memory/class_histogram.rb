# frozen_string_literal: true

module Heapgraph
  # Counts the live objects by the name of their class.
  module ClassHistogram
    def self.check_listable
      raise Error, "Ruby lists only shareable objects once a Ractor has started" if Ractors.ever_started?
    end

    def self.take
      check_listable
      Collection.run(full: true)
      counts = Hash.new(0).compare_by_identity
      Heap.whole do
        counts.clear
        # Unlike a bound Kernel#class this allocates nothing, so it leaves the figures that are being watched alone.
        ObjectSpace.each_object { |object| counts[ObjectSpace.internal_class_of(object)] += 1 }
      end
      counts.select! { |klass, _| Module === klass } # the wrapper of a VM's object answers for what it wraps
      counts.each_with_object(Hash.new(0)) { |(klass, count), named| named[name_of(klass)] += count }
    end

    def self.name_of(klass)
      klass = Core::SUPERCLASS.bind_call(klass) while Core::SINGLETON.bind_call(klass)
      name = Core::NAME.bind_call(klass)
      name.nil? || name.start_with?("#") ? "(anonymous)" : name
    end
  end
  private_constant :ClassHistogram
end
