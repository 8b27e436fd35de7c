# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # Looks at the application's objects through core methods, so that no override runs and a BasicObject answers too.
    module Objects
      CLASS = Kernel.instance_method(:class)
      FROZEN = Kernel.instance_method(:frozen?)
      ID = BasicObject.instance_method(:__id__)
      SAME = BasicObject.instance_method(:equal?)
      NAME = Module.instance_method(:name)
      SUPERCLASS = Class.instance_method(:superclass)
      IVARS = Kernel.instance_method(:instance_variables)
      IVAR = Kernel.instance_method(:instance_variable_get)
      ELEMENTS = Array.instance_method(:+)
      PAIRS = Hash.instance_method(:to_a)
      KEYS = Hash.instance_method(:keys)
      VALUES = Hash.instance_method(:values)
      # From Ruby 4.0 a Set has no Hash inside.
      SIZES = [Array, Hash, Thread::Queue, *([Set] if RUBY_VERSION >= "4")]
              .to_h { |type| [type, type.instance_method(:size)] }
              .merge(String => String.instance_method(:bytesize)).compare_by_identity.freeze
      OWN_FILES = __dir__ # leak_check.rb, and the folder of that name

      class << self
        def tracing
          # Beside a Ractor, each_object leaves out most objects, and tracing can crash Ruby.
          witness = Class.new.new
          if ObjectSpace.each_object(witness.class).none?
            raise Error, "Ruby hides the heap once a Ractor has started. Run the leak check in a process without one."
          end

          ObjectSpace.trace_object_allocations_start
          begin
            yield
          ensure
            ObjectSpace.trace_object_allocations_stop
            ObjectSpace.trace_object_allocations_clear unless tracing? # the application may be tracing too
          end
        end

        # On Ruby 2.7, each_object ends early if a GC releases pages meanwhile. So the objects are listed first, with the GC off.
        def each(type = BasicObject, &visit)
          objects = []
          without_gc { ObjectSpace.each_object(type) { |object| objects << object } }
          objects.each(&visit)
        ensure
          objects.clear
        end

        def own?(object)
          ObjectSpace.allocation_sourcefile(object)&.start_with?(OWN_FILES)
        end

        def same?(first, second)
          SAME.bind_call(first, second)
        end

        # The unbound method that gives the size of this class's instances, if they are containers.
        def size_method(klass)
          SIZES.find { |type, _| type >= klass }&.last
        end

        def size(container)
          size_method(CLASS.bind_call(container)).bind_call(container)
        end

        # Oldest first, and nil for a container that does not show its members.
        def members(container)
          case container
          when Array then ELEMENTS.bind_call(container, [])
          when Hash then KEYS.bind_call(container)
          when String, Thread::Queue then nil
          else Set.instance_method(:to_a).bind_call(container)
          end
        end

        def class_name(object)
          name_of(CLASS.bind_call(object))
        end

        def name_of(klass)
          NAME.bind_call(klass) || name_of(SUPERCLASS.bind_call(klass))
        end

        def location(object)
          file = ObjectSpace.allocation_sourcefile(object)
          Location.new(file, ObjectSpace.allocation_sourceline(object)) if file
        end

        private

        def without_gc
          was_disabled = GC.disable
          yield
        ensure
          GC.enable unless was_disabled
        end

        def tracing?
          ObjectSpace.allocation_sourceline(Object.new) == __LINE__
        end
      end
    end

    Location = Struct.new(:path, :lineno) do
      def library?
        path.start_with?("<internal:", *RbConfig::CONFIG.values_at("rubylibprefix", "vendordir", "sitedir").grep(/./)) ||
          path.b.match?(%r{/gems/[^/]+-(\d[^/]*|\h{12})/})
      end

      def to_s
        "#{path.delete_prefix("#{Dir.pwd}/").scrub.sub(%r{.*/gems/(?=[^/]+-\d)}, "")}:#{lineno}"
      end
    end
  end
end
