# frozen_string_literal: true

module Heapgraph
  # Follows the suspects that one client names, for `heapgraph hunt`. Text arrives in hex, since spaces separate a command's words.
  class Tracker
    COMMANDS = %w[holder threads place makes name follow stacks].freeze
    # Probes may take this share of the time. The allowance comes on top, so that a hot method is sampled at all.
    SHARE_OF_TIME = 0.02
    ALLOWANCE_SECONDS = 0.25

    def initialize
      @suspects = Hash.new { |all, key| all[key] = Suspect.new }
      @holders, @places, @names = [], [], []
      @seconds_left = ALLOWANCE_SECONDS
      @ticked_at = now
    end

    # `holder`, `place` and `name` only record their arguments, so that `follow` searches the heap and the code once.
    def holder(key, address, class_name, *steps)
      @holders << [key, address.to_i(16), text(class_name), steps.map { |step| step.split(":", 2).map { |word| text(word) } }]
      {}
    end

    def threads(key)
      @suspects[key].size_probe.count_threads
      {}
    end

    def place(key, file, line)
      @places << [key, text(file).b, line.to_i]
      {}
    end

    # For a suspect whose holders cannot be measured: sample the places given so far, which make its objects.
    def makes(key)
      @suspects[key].sample_at(@places.select { |place| place.first == key }.map { |place| place.drop(1) })
      {}
    end

    def name(key, address, class_name, name)
      @names << [key, address.to_i(16), text(class_name), text(name)]
      {}
    end

    def follow
      raise Error, "Ruby lists only shareable objects once a Ractor has started" if Ractors.ever_started?

      objects = find((@holders + @names).to_h { |_, address, class_name| [address, class_name] })
      @holders.each do |key, address, _, steps|
        size_probe = @suspects[key].size_probe
        size_probe.add(objects[address], steps) if address.zero? || objects.key?(address)
      end
      sizes
      watch(objects)
      { sizes: sizes }
    ensure
      [@holders, @places, @names].each(&:clear)
    end

    def sample
      tick
      { sizes: sizes, samples: @suspects.transform_values { |suspect| suspect.sampler.progress } }
    end

    def stacks
      { stacks: @suspects.transform_values { |suspect| Errors.suppress { suspect.sampler.stacks } || [] } }
    end

    # Takes off the probes that have done their work, and the costliest while they are over their budget.
    def tick
      last, @ticked_at = @ticked_at, now
      allowed = (@ticked_at - last) * SHARE_OF_TIME
      costs = @suspects.values.map(&:costs).inject({}, :merge).sort_by(&:last)
      @seconds_left = [@seconds_left + allowed - costs.sum(&:last), ALLOWANCE_SECONDS].min
      too_costly = []
      too_costly << costs.pop.first while @seconds_left.negative? && costs.sum(&:last) > allowed
      @suspects.each_value do |suspect|
        suspect.sampler.tick
        suspect.unwatch(suspect.sampler.enough? ? suspect.probes : too_costly)
      end
    end

    def stop
      @suspects.each_value(&:unwatch).clear
    end

    private

    def sizes
      @suspects.transform_values(&:size)
    end

    def watch(objects)
      code = IseqFinder.new
      wanted = @names.map { |key, address, _, name| [key, Errors.suppress { code.naming(name, objects[address]) } || []] }
      wanted = @places.map { |key, file, line| [key, code.at(file, line)] } + wanted
      wanted.group_by(&:first).each { |key, lists| @suspects[key].watch(lists.flat_map(&:last)) }
    end

    # The objects at these addresses, if they are still of the class that they had in the dump.
    def find(class_names)
      found = {}
      return found if class_names.empty?

      is_wanted = Hash.new { |all, klass| all[klass] = class_names.value?(ClassHistogram.name_of(klass)) }.compare_by_identity
      ObjectSpace.each_object do |object|
        next unless is_wanted[klass = ObjectSpace.internal_class_of(object)]

        address = Core.address(object)
        found[address] = object if class_names.key?(address) && class_names[address] == ClassHistogram.name_of(klass)
      end
      found
    end

    def text(hex)
      [hex].pack("H*").force_encoding(Encoding::UTF_8)
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end
  end
  private_constant :Tracker
end
