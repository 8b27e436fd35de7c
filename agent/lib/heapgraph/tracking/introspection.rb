# frozen_string_literal: true

module Heapgraph
  # Looks into the application's objects through core methods alone, so that none of its own code runs.
  module Introspection
    SIZES = [Array, Hash, Thread::Queue].to_h { |type| [type, type.instance_method(:size)] }
    SIZES[String] = String.instance_method(:bytesize)
    ELEMENTS = Array.instance_method(:+)
    LAST = Array.instance_method(:last)
    KEYS = Hash.instance_method(:keys)
    FIBER_LOCALS = Thread.instance_method(:keys)
    THREAD_VARIABLES = Thread.instance_method(:thread_variables)
    OWN_METHODS = Module.instance_method(:instance_methods)
    # From 4.0 a Set has no Hash inside.
    SET_MEMBERS = RUBY_VERSION < "4" ? nil : Set.instance_method(:to_a)
    SIZES[Set] = Set.instance_method(:size) if SET_MEMBERS
    SIZES.freeze

    class << self
      def size(holder)
        SIZES.each { |type, size| return size.bind_call(holder) if type === holder }
        return members(holder).size if Thread === holder || Module === holder

        wrapped(holder).sum { |inner| size(inner) }
      end

      # Oldest first, where the holder has an order.
      def members(holder)
        case holder
        when Array then ELEMENTS.bind_call(holder, [])
        when Hash then KEYS.bind_call(holder)
        when String, Thread::Queue then []
        when Thread then THREAD_VARIABLES.bind_call(holder) + FIBER_LOCALS.bind_call(holder)
        when Module then Core::CONSTANTS.bind_call(holder, false) + OWN_METHODS.bind_call(holder, false)
        else SET_MEMBERS && Set === holder ? SET_MEMBERS.bind_call(holder) : wrapped(holder).flat_map { |inner| members(inner) }
        end
      end

      # The member that was added last, in an array, or nothing where the holder does not tell.
      def newest(holder)
        case holder
        when Array then LAST.bind_call(holder, 1)
        when Thread, Module then []
        else members(holder).last(1)
        end
      end

      # What `owner` holds under `name`, as a dump spells it, or else all that it holds.
      def held_by(owner, name)
        case name
        when /\A@[^@]/ then [Core::IVAR.bind_call(owner, name)]
        when /\A@@/ then [Core::CVAR.bind_call(owner, name)]
        when /\A::/ then [Core::CONSTANT.bind_call(owner, name.delete_prefix("::"), false)]
        when /\A\$/ then global_variables.select { |known| known.to_s == name }.map { |known| eval(known.to_s) }
        when /\A\(local (.+)\)\z/ then [(Proc === owner ? Core::BINDING.bind_call(owner) : owner).local_variable_get($1)]
        else everything_in(owner)
        end
      end

      def class_name(object)
        ClassHistogram.name_of(Core::CLASS.bind_call(object))
      end

      private

      def everything_in(owner)
        case owner
        when Array then members(owner)
        when Hash then Core::PAIRS.bind_call(owner)
        when Struct then Core::STRUCT_FIELDS.bind_call(owner).values
        when Thread then FIBER_LOCALS.bind_call(owner).map { |key| owner[key] }
        else variables(owner)
        end
      end

      def variables(owner)
        Core::IVARS.bind_call(owner).map { |name| Core::IVAR.bind_call(owner, name) }
      end

      # The containers that a wrapper keeps its entries in, such as the Hash inside a Set or a Concurrent::Map.
      def wrapped(holder)
        variables(holder).select { |value| Array === value || Hash === value }
      end
    end
  end
  private_constant :Introspection
end
