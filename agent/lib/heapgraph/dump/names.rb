# frozen_string_literal: true

module Heapgraph
  # Writes the sidecar: which name each reference has. Its format is in heapgraph's docs/taking-dumps.md.
  class Names
    include Core

    NAMED, INTEGER_KEY, OBJECT_KEY = 0, 1, 2
    GLOBALS = 0 # stands for the owner of global variables
    BLOCK_WORDS = 3 * 8192

    def initialize(file)
      @file = file
      @words = []
      @text = "".b
      @count = 0
      @labels = Hash.new { |all, pattern| all[pattern] = {} }.compare_by_identity
    end

    def write(header, objects)
      @file.write("heapgraph names 1\n", Json.generate(header), "\n")
      without_warnings do
        globals
        objects.grep(Module) { |mod| module_members(mod) }
      end
      objects.each { |object| members(object) }
      flush
      @file.write([0, 0].pack("L<2"))
    end

    private

    # Reading a deprecated constant or global warns.
    def without_warnings
      verbose, $VERBOSE = $VERBOSE, nil
      yield
    ensure
      $VERBOSE = verbose
    end

    def globals
      @owner = GLOBALS
      # Ruby has no other way to read a global by name. Reading $FILENAME would consume ARGV.
      (global_variables - [:$FILENAME]).grep(/\A\$[[:alpha:]_][[:word:]]*\z/) do |name|
        Errors.suppress { add(eval(name.to_s), label("%s", name)) }
      end
    end

    def module_members(mod)
      own(mod)
      names = CONSTANTS.bind_call(mod, false)
      values = names.map { |name| constant(mod, name) { CONSTANT.bind_call(mod, name, false) } }
      CVARS.bind_call(mod, false).each do |name|
        Errors.suppress { values << add_member(CVAR.bind_call(mod, name), "%s", name) }
      end
      IVARS.bind_call(mod).each { |name| values << IVAR.bind_call(mod, name) }
      return unless holds_more?(mod, values)

      # Nothing lists private constants, so try every name that Ruby knows.
      @constant_names ||= Symbol.all_symbols.select { |name| name.to_s.b.match?(/\A[A-Z]\w*\z/n) }
      (@constant_names - names).each do |name|
        constant(mod, name) { EVALUATE.bind_call(mod, name.to_s) } if DEFINED.bind_call(mod, name, false)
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

    def members(object)
      own(object)
      variables(object)
      case object
      when String, Array then nil
      when Hash then pairs(object)
      when Struct then fields(STRUCT_FIELDS.bind_call(object))
      when Proc then locals(Errors.suppress { BINDING.bind_call(object) }) # a proc written in C has none
      when Binding then locals(object)
      when Thread then thread_locals(object)
      else fields(DATA_FIELDS.bind_call(object)) if DATA_FIELDS && Data === object
      end
    end

    def variables(object)
      names = IVARS.bind_call(object)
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
      @words.push(@owner ||= Core.address(@object), value << 1 | 1, label(pattern, name))
    end

    # Works on a copy: while a hash is iterated, other threads fail to add to it.
    def pairs(hash)
      PAIRS.bind_call(hash).each_slice(2) do |key, value|
        next unless on_heap?(value)

        case key
        when Integer then add(value, key.between?(0, 0x7fffffff) ? key << 2 | INTEGER_KEY : label("[%p]", key))
        when Symbol
          # A symbol made at run time is an object and may be user input, which redaction must be able to hide.
          address = Core.address(key)
          add(value, address & 7 == 0 ? address << 2 | OBJECT_KEY : label("[%p]", key))
        else add(value, Core.address(key) << 2 | OBJECT_KEY) if on_heap?(key)
        end
      end
    end

    def fields(values)
      values.each { |name, value| add(value, label(".%s", name)) }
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
      @words.push(@owner ||= Core.address(@object), Core.address(value), label) if on_heap?(value)
      flush if @words.size >= BLOCK_WORDS
      value
    end

    def label(pattern, name)
      @labels[pattern][name] ||= begin
        @text << (Errors.suppress { format(pattern, name) } || format(pattern, name.inspect)).b.delete("\0") << "\0"
        (@count += 1) - 1 << 2 | NAMED
      end
    end

    def flush
      return if @words.empty?

      @file.write([@words.size / 3, @text.bytesize].pack("L<2"), @words.pack("Q<*"), @text)
      @words.clear
      @text.clear
    end
  end
  private_constant :Names
end
