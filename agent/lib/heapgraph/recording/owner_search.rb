# frozen_string_literal: true

module Heapgraph
  # Finds the variables and constants through which code reaches a container, with no dump.
  class OwnerSearch
    include Core

    # `name` is as a dump spells it, or "" for a value in a Hash. A global has no owner.
    Link = Struct.new(:owner, :name)
    MAX_HOPS = 4
    MAX_LINKS = 6
    MAX_HASH_SIZE = 1000
    COPY_BYTES = 16 << 20
    PASS_SECONDS = 1 # of processor time

    # The links to the container, then those to its owner, and so on towards a module or a global.
    def self.links_to(container)
      hops = []
      while hops.size < MAX_HOPS && (links = new(container).search).any?
        hops << links
        break if anchor?(links.first)

        container = links.first.owner
      end
      hops
    end

    def self.anchor?(link)
      link.owner.nil? || Module === link.owner
    end

    def initialize(wanted)
      @wanted = [wanted] # in an Array, which the search does not look into
      @links = []
      @deadline = Clock.thread_time + PASS_SECONDS
    end

    def search
      @links = anchors
      Heap.whole { in_objects if @links.empty? }
      @links.partition { |link| !(Proc === link.owner) }.flatten(1).first(MAX_LINKS) # every block in a scope shares its variables
    end

    private

    # Reading a deprecated constant or global warns, and $VERBOSE is the whole process's. So a copy reads them.
    def anchors
      (limit = MemoryLimit.new).require_memory(COPY_BYTES, "searching for a container's owner")
      found = ForkedTask.new([], seconds: Memory::TIMEOUT_SECONDS, watch: limit.method(:watch)).run { anchors_as_text }.split("\0").each_slice(2)
      return [] if found.none?

      modules = found.to_h { |address, _| [address.to_i, nil] }
      Heap.all(Module).each { |mod| Core.address(mod).then { |address| modules[address] = mod if modules.key?(address) } }
      found.map { |address, name| Link.new(modules[address.to_i], name.force_encoding(Encoding::UTF_8)) }
    end

    def anchors_as_text
      $VERBOSE = nil
      Names.each_global { |name, value| compare(value, nil, name) }
      ObjectSpace.each_object(Module) { |mod| Errors.suppress { in_module(mod) } }
      @links.first(MAX_LINKS).map { |link| "#{link.owner ? Core.address(link.owner) : 0}\0#{link.name.b}" }.join("\0")
    end

    def in_module(mod)
      CONSTANTS.bind_call(mod, false).each do |name|
        next if AUTOLOAD.bind_call(mod, name, false) || !DEFINED.bind_call(mod, name, false)

        compare(CONSTANT.bind_call(mod, name, false), mod, name, "::")
      end
      CVARS.bind_call(mod, false).each { |name| compare(CVAR.bind_call(mod, name), mod, name) }
      variables(mod)
    end

    def in_objects
      seen = 0
      ObjectSpace.each_object do |object|
        break if @links.size >= MAX_LINKS || (((seen += 1) % 4096).zero? && Clock.thread_time > @deadline)

        case object
        when String, Array, Module, ObjectSpace::InternalObjectWrapper then nil
        when Hash then values(object)
        when Proc then Errors.suppress { locals(object) }
        when Thread then object.keys.each { |key| compare(object[key], object, key, "::") } # code names the key, as it does a constant
        else variables(object)
        end
      end
    end

    def variables(object)
      IVARS.bind_call(object).each { |name| compare(IVAR.bind_call(object, name), object, name) }
    end

    def values(hash)
      return if Introspection.size(hash) > MAX_HASH_SIZE

      PAIRS.bind_call(hash).each { |value| compare(value, hash, "") }
    end

    def locals(block)
      file, = block.source_location
      return if file.nil? || Core.own_file?(file)

      scope = BINDING.bind_call(block)
      scope.local_variables.each { |name| compare(scope.local_variable_get(name), block, "(local #{name})") }
    end

    def compare(value, owner, name, prefix = "")
      @links << Link.new(owner, "#{prefix}#{name}") if @wanted.first.equal?(value) && !SAME.bind_call(owner, value)
    end
  end
  private_constant :OwnerSearch
end
