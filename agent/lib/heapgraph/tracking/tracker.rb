# frozen_string_literal: true

module Heapgraph
  # Tracks the suspects that one client names, for `heapgraph hunt`.
  class Tracker
    # Probes may take this share of the time. The allowance comes on top, so that a hot method is sampled at all.
    SHARE_OF_TIME = 0.02
    ALLOWANCE_SECONDS = 0.25

    @count = 0

    class << self
      attr_accessor :count

      def active?
        @count.positive?
      end
    end

    def initialize
      Tracker.count += 1
      @suspects = Hash.new { |all, key| all[key] = Suspect.new }
      @seconds_left = ALLOWANCE_SECONDS
      @ticked_at = Clock.now
      @has_probed = false
    end

    # Each row of the request is a kind, the suspect's key, and fields:
    #   holder ADDRESS CLASS [NAME CLASS]...   the locator of a holder, whose size is read
    #   threads                                the number of threads is read instead
    #   place FILE LINE                        the method with this line is watched
    #   name ADDRESS CLASS NAME                so are the methods that name this variable or constant of that object
    #   makes                                  there is no size, so the places are sampled whenever they run
    #   evals ADDRESS...                       or the compilations that leave call caches on these classes
    #   afresh                                 the stacks so far are forgotten
    def track(request)
      ClassHistogram.check_listable
      rows = rows_of(request)
      objects = find((rows["holder"] + rows["name"]).to_h { |_, address, class_name| [address.hex, class_name] })
      places = rows["place"].map { |key, file, line| [key, file.b, line.to_i] }
      names = rows["name"].map { |key, address, _, name| [key, name, objects[address.hex]] }
      rows["holder"].each do |key, address, _, *steps|
        size_probe = @suspects[key].size_probe
        size_probe.add(objects[address.hex], steps.each_slice(2).to_a) if address.hex.zero? || objects.key?(address.hex)
      end
      rows["threads"].each { |key,| @suspects[key].size_probe.count_threads }
      rows["makes"].each { |key,| @suspects[key].sample_at(places.select { |place| place.first == key }.map { |place| place.drop(1) }) }
      rows["evals"].each { |key, *addresses| @suspects[key].sample_evals(addresses.map(&:hex)) }
      rows["afresh"].each { |key,| @suspects[key].sampler.forget }
      sizes # the cost of reading them is known before any probe does so
      { **search(places, names), **watch(rows["evals"].map { |key,| [key, [nil]] }), sizes: sizes }
    end

    # For a holder that the agent has found by itself. `locator` is its start and steps, and `variables` are pairs of an owner and
    # a name. No dump has shown where its entries are made, so the code that calls a variable's reader is watched too.
    def follow(key, locator, places, variables)
      @suspects[key].size_probe.add(*locator) if locator
      3.times { sizes } # the first reading takes far longer than a probe's will
      search(places.map { |file, line| [key, file.b, line] }, variables.map { |owner, name| [key, name, owner] }, watches_readers: true)
    end

    def probed?(key)
      @suspects[key].probes.any?
    end

    def forget(key)
      @suspects.delete(key)&.unwatch
    end

    # Where the methods are defined that the watched code calls on a line.
    def callees(request)
      key, file, line = rows_of(request)["place"].first
      names = @suspects[key].watched.select { |code| code.path.b == file.b }.flat_map { |code| Bytecode.new(code).calls_at(line.to_i) }
      { places: IseqFinder.definitions(names) }
    end

    def sample
      tick
      { sizes: sizes, samples: @suspects.transform_values { |suspect| suspect.sampler.progress } }
    end

    def stacks
      { additions: @suspects.keys.to_h { |key| [key, additions(key)] } }
    end

    def additions(key)
      Errors.suppress { @suspects[key].sampler.additions } || { stacks: [], fed_by: [] }
    end

    # Takes off the probes that have done their work, and the costliest while they are over their budget.
    def tick
      last, @ticked_at = @ticked_at, Clock.now
      allowed = (@ticked_at - last) * SHARE_OF_TIME
      costs = @suspects.values.map(&:costs).inject({}, :merge).sort_by(&:last)
      @seconds_left = [@seconds_left + allowed - costs.sum(&:last), ALLOWANCE_SECONDS].min
      too_costly = []
      too_costly << costs.pop.first while @seconds_left.negative? && costs.sum(&:last) > allowed
      @suspects.each_value do |suspect|
        suspect.sampler.tick
        suspect.unwatch(suspect.sampler.enough? ? suspect.probes : too_costly)
      end
      recompile if @suspects.each_value.all? { |suspect| suspect.probes.empty? }
    end

    def stop
      Tracker.count -= 1
      @suspects.each_value(&:unwatch).clear
      recompile
    end

    private

    def rows_of(request)
      rows = request.unpack1("m0").split("\x1e").map { |row| row.split("\0", -1).each { |field| field.force_encoding(Encoding::UTF_8) } }
      Hash.new([].freeze).update(rows.group_by(&:shift))
    end

    def sizes
      @suspects.transform_values(&:size)
    end

    def search(places, names, watches_readers: false)
      return { removals: {}, evictions: {} } if places.empty? && names.empty?

      finder = IseqFinder.new(places.map { |place| place[1] }, names.filter_map { |_, name, owner| word_for(name, owner) }.uniq)
      wanted = places.map { |key, file, line| [key, finder.at(file, line)] }
      removals = Hash.new { |all, key| all[key] = [] }
      names.each do |key, name, owner|
        Errors.suppress do
          wanted << [key, codes = finder.naming(name, owner)]
          removals[key] |= removals_in(codes, name)
          reader = word_for(name, owner) if name.start_with?("@")
          next unless reader

          removals[key] |= removals_in(callers = finder.mentioning(reader), reader)
          wanted << [key, callers.partition { |code| Frames.own?(code.path) }.flatten] if watches_readers
        end
      end
      { removals: removals, evictions: removals.transform_values { |found| Evictions.among(found) }, **watch(wanted) }
    end

    # What code outside the owner would call it. That reaches an instance variable through a public method of the same name.
    def word_for(name, owner)
      return name.delete_prefix("::") if name.start_with?("::", "$")

      name.delete("@") if name.start_with?("@") && Errors.suppress { Core::PUBLIC.bind_call(ObjectSpace.internal_class_of(owner), name.delete("@")) }
    end

    def removals_in(codes, name)
      codes.flat_map { |code| Bytecode.new(code).removals(name.match?(IseqFinder::LOCAL) ? nil : name.delete_prefix("::")) }
    end

    # `wanted` has pairs of a key and the code to watch for it.
    def watch(wanted)
      return {} if wanted.empty?

      Jit.check_probes_are_safe
      added = wanted.group_by(&:first).sum { |key, lists| @suspects[key].watch(lists.flat_map(&:last)) }
      if added.positive?
        @has_probed = true
        Jit.flush
      end
      {}
    rescue Declined => e
      { unwatched: "#{e.message}. #{e.hint}" }
    end

    # YJIT compiles no method while it has a probe, and does not come back to it by itself.
    def recompile
      Jit.flush if @has_probed
      @has_probed = false
    end

    # The objects at these addresses, if they are still of the class that they had in the dump.
    def find(class_names)
      found = {}
      return found if class_names.empty?

      is_wanted = Hash.new { |all, klass| all[klass] = class_names.value?(ClassHistogram.name_of(klass)) }.compare_by_identity
      Heap.whole do
        ObjectSpace.each_object do |object|
          # Given a wrapper that a dump has left behind, Ruby answers for what it wraps, which may have no class.
          next unless Module === (klass = ObjectSpace.internal_class_of(object)) && is_wanted[klass]

          address = Core.address(object)
          found[address] = object if class_names.key?(address) && class_names[address] == ClassHistogram.name_of(klass)
        end
      end
      found
    end
  end
  private_constant :Tracker
end
