# frozen_string_literal: true

module Heapgraph
  # Finds out which name each of an object's references has.
  class Names
    include Core

    GLOBALS = Object.new.freeze # stands for the owner of global variables
    PAIRS_AT_ONCE = 256

    # Ruby has no other way than `eval` to read a global by name. Reading $FILENAME would consume ARGV.
    def self.each_global
      (global_variables - [:$FILENAME]).grep(/\A\$[[:alpha:]_][[:word:]]*\z/) { |name| Errors.suppress { yield name, eval(name.to_s) } }
    end

    # Unless the heap holds still, other threads run meanwhile.
    # `addresses` gives an object's address.
    def initialize(sidecar, heap_holds_still:, addresses: Core.method(:address))
      @addresses = addresses
      # Most objects are of these, and calling a method directly makes a third of the garbage.
      @plain_classes = [String, Array, Hash].select { |klass| klass.instance_method(:instance_variables).owner == Kernel }
                                            .each_with_object({}.compare_by_identity) { |klass, all| all[klass] = true }
      @sidecar = sidecar
      @heap_holds_still = heap_holds_still
      @constant_names = Symbol.all_symbols.keep_if { |name| name.encoding == Encoding::US_ASCII && name.match?(/\A[A-Z]\w*\z/) }
    end

    # A long Hash is left off as soon as the block says so. Returns the pair at which to go on, or 0 if the object is done.
    def write(object, from_pair: 0, &is_enough)
      own(object)
      members(object) if from_pair.zero?
      Hash === object ? pairs(object, from_pair, &is_enough) : 0
    end

    private

    def globals
      @owner = 0
      Names.each_global { |name, value| add(value, label("%s", name)) }
    end

    def module_members(mod)
      names = CONSTANTS.bind_call(mod, false)
      values = names.map { |name| constant(mod, name) { CONSTANT.bind_call(mod, name, false) } }
      CVARS.bind_call(mod, false).each do |name|
        Errors.suppress { values << add_member(CVAR.bind_call(mod, name), "%s", name) }
      end
      IVARS.bind_call(mod).each { |name| values << IVAR.bind_call(mod, name) }
      return unless holds_more?(mod, values)

      # Nothing lists private constants, so try every name that Ruby knows.
      @constant_names.each do |name|
        constant(mod, name) { EVALUATE.bind_call(mod, name.to_s) } if DEFINED.bind_call(mod, name, false) && !names.include?(name)
      end
    end

    def constant(mod, name)
      return if AUTOLOAD.bind_call(mod, name, false) || !DEFINED.bind_call(mod, name, false)

      Errors.suppress { add_member(yield, "::%s", name) }
    end

    def holds_more?(mod, values)
      known = values.each_with_object({}.compare_by_identity) { |value, all| all[value] = true }
      ObjectSpace.reachable_objects_from(mod).any? do |held|
        case held
        when Module, String, Symbol, Numeric, ObjectSpace::InternalObjectWrapper then false
        else !known.key?(held)
        end
      end
    end

    # Reading a deprecated constant or global warns.
    def members(object)
      return Errors.without_warnings(nil) { globals } if GLOBALS.equal?(object)

      Errors.without_warnings(nil) { module_members(object) } if Module === object
      variables(object)
      case object
      when String, Array, Hash then nil
      when Struct then fields(STRUCT_FIELDS.bind_call(object))
      when Proc then locals(binding_of(object))
      when Binding then locals(object)
      when Thread then thread_locals(object)
      else fields(DATA_FIELDS.bind_call(object)) if DATA_FIELDS && Data === object
      end
    end

    def variables(object)
      names = @plain_classes[ObjectSpace.internal_class_of(object)] ? object.instance_variables : IVARS.bind_call(object)
      names.each do |name|
        value = add(IVAR.bind_call(object, name), label("%s", name))
        next unless Limits.bound?(name, value)

        add_limit(value, "%s", name) if names.any? { |other| Limits.container?(IVAR.bind_call(object, other)) }
      end
    end

    # In a module, a bound is recorded even with no container beside it, since the container may be in an instance.
    def add_member(value, pattern, name)
      add_limit(value, pattern, name) if Limits.bound?(name, value)
      add(value, label(pattern, name))
    end

    # The value is stored as an odd number, which the reader cannot mistake for an address.
    def add_limit(value, pattern, name)
      @sidecar.add(@owner ||= @addresses.call(@object), (value << 1) | 1, label(pattern, name))
    end

    def pairs(hash, from)
      at = 0
      each_pair(hash) do |key, value|
        pair(key, value) if (at += 1) > from && on_heap?(value)
        return at if at > from && (at % PAIRS_AT_ONCE).zero? && block_given? && yield
      end
      0
    end

    # While a Hash is iterated, other threads fail to add to it. So beside them this works on a copy.
    def each_pair(hash, &block)
      @heap_holds_still ? EACH_PAIR.bind_call(hash, &block) : PAIRS.bind_call(hash).each_slice(2, &block)
    end

    # ObjectSpace.reachable_objects_from leaves a Hash from the VM's own objects to their wrappers. Touching such a key crashes Ruby.
    def pair(key, value)
      return if ObjectSpace::InternalObjectWrapper === value

      case key
      when Integer then add(value, key.between?(0, 0x7fffffff) ? (key << 2) | Sidecar::INTEGER_KEY : label("[%p]", key))
      when Symbol
        # A symbol made at run time is an object and may be user input, which redaction must be able to hide.
        address = @addresses.call(key)
        add(value, address.nobits?(7) ? (address << 2) | Sidecar::OBJECT_KEY : label("[%p]", key))
      else add(value, (@addresses.call(key) << 2) | Sidecar::OBJECT_KEY) if on_heap?(key)
      end
    end

    def fields(values)
      values.each { |name, value| add(value, label(".%s", name)) }
    end

    def binding_of(block)
      BINDING.bind_call(block)
    rescue ArgumentError # a proc written in C has none
      nil
    end

    def locals(scope)
      Errors.suppress { scope&.local_variables }&.each do |name|
        Errors.suppress { add(scope.local_variable_get(name), label("(local %s)", name)) }
      end
    end

    # A dump shows them under the thread or, once its fiber has a Ruby object, under that. So both get the names.
    def thread_locals(thread)
      [thread, *ObjectSpace.reachable_objects_from(thread).grep(Fiber)].each do |holder|
        own(holder)
        Errors.suppress { thread.keys.each { |key| add(thread[key], label("[%p]", key)) } }
      end
    end

    # Most objects name nothing, so the address is worked out on first use.
    def own(object)
      @object = object
      @owner = nil
    end

    def on_heap?(value)
      case value
      when NilClass, TrueClass, FalseClass, Integer, Float, Symbol then false
      else true
      end
    end

    def add(value, label)
      @sidecar.add(@owner ||= @addresses.call(@object), @addresses.call(value), label) if on_heap?(value)
      value
    end

    def label(pattern, name)
      @sidecar.label(pattern, name)
    end
  end
  private_constant :Names
end
