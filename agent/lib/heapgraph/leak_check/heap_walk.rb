# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # Finds who holds what grows, by a breadth-first walk. It starts from what has a name in the
    # source, and goes through the VM's own tables and the stacks of threads only if that finds nothing.
    class HeapWalk
      Root = Struct.new(:name, :objects)
      # `path` leads from a Root to a growing container, or to one of the objects that stay.
      Holder = Struct.new(:path, :containers, :sites)

      Internal = ObjectSpace::InternalObjectWrapper
      # After the first holder, the search for others takes at most this many more objects.
      MORE_OBJECTS = 60_000
      # How much of what a holder keeps is looked at.
      SAMPLED_MEMBERS = 40
      SAMPLED_OBJECTS = 5000
      MAX_INTERNAL_HOPS = 4 # a block keeps its variables in a chain of internal frames
      VM_ROOTS = {
        "end_proc" => "an at_exit handler", "finalizers" => "a finalizer", "global_symbols" => "the symbol table",
        "vm" => "the VM's own tables"
      }.freeze

      def initialize(block, growth)
        @block = block
        @growth = growth
        @containers = {}.compare_by_identity
        growth.containers.each { |container| @containers[container.object] = container }
        @sites = growth.sites
        @parents = {}.compare_by_identity
        @internal = {}
        @postponed = []
        @holders = []
        @steps_left = Float::INFINITY
      end

      def holders
        [Thread.current, Fiber.current].each { |object| @parents[object] = nil } # their stacks hold our own variables
        walk(named_roots)
        walk(@postponed, everything: true) if @holders.empty?
        walk(thread_roots + vm_roots, everything: true) if @holders.empty?
        return @holders unless @holders.empty?

        [Holder.new([Root.new("a C extension or a running method")], @growth.containers, @sites)]
      end

      private

      def named_roots
        modules = ObjectSpace.each_object(Module).select { |object| Objects::NAME.bind_call(object)&.match?(/\A[^#]/) }
        locals = Thread.list.map { |thread| Root.new(PathNames.thread(thread), PathNames.thread_locals(thread).values) }
        [Root.new(nil, modules), *PathNames.globals.map { |name, value| Root.new(name, [value]) }, *locals,
         Root.new("the test's block", [@block])]
      end

      def thread_roots
        (Thread.list - [Thread.current]).map do |thread|
          Root.new(@growth.new?(thread) ? "a thread that has not ended" : "the stack of #{PathNames.thread(thread)}",
                   @growth.site_of(thread) ? [thread] : ObjectSpace.reachable_objects_from(thread))
        end
      end

      def vm_roots
        ObjectSpace.reachable_objects_from_root.filter_map do |name, objects|
          Root.new(VM_ROOTS.fetch(name, "the VM (#{name})"), objects) unless name == "machine_context"
        end
      end

      def walk(queue, everything: false)
        until queue.empty? || (@steps_left -= 1) <= 0 || (@containers.empty? && @sites.empty?)
          parent = queue.shift
          children(parent, everything).each do |child|
            next unless first_visit?(child)

            @parents[child] = parent
            queue << child unless note_holder(child)
          end
        end
      end

      def children(object, everything)
        return object.objects if Root === object
        return [] if Thread === object
        return variables_of(object) if !everything && (Module === object || Proc === object || Binding === object)

        ObjectSpace.reachable_objects_from(object) || []
      end

      # The compiled code of a module or a block leads to almost everything, by ways that nobody can act on.
      def variables_of(object)
        @postponed << object if Module === object
        named = Module === object ? PathNames.ivars(object) : PathNames.locals(object)
        ObjectSpace.reachable_objects_from(object).grep_v(Internal) + named.values
      end

      def first_visit?(object)
        return !@parents.key?(object) && !Objects.own?(object) unless Internal === object

        address = object.inspect # each look at an internal object gives a new wrapper
        !@internal.key?(address) && (@internal[address] = true)
      end

      def note_holder(object)
        return if Internal === object

        container = @containers.delete(object)
        site = @growth.site_of(object)
        return site unless container || (site && @sites.include?(site))

        sites = sites_below(object) & @sites
        @sites -= sites
        @holders << Holder.new(path_to(object), [container].compact, sites)
        @steps_left = [@steps_left, MORE_OBJECTS].min
      end

      # The sites of the new objects that this one keeps, nearest first.
      def sites_below(top)
        seen = {}.compare_by_identity
        queue = [[top, 0]]
        SAMPLED_OBJECTS.times do
          object, hops = queue.shift
          break unless hops

          sample_of(object).each do |child|
            if Internal === child
              queue << [child, hops + 1] if hops < MAX_INTERNAL_HOPS
            elsif @growth.new?(child) && !seen.key?(child)
              seen[child] = true
              queue << [child, 0]
            end
          end
        end
        [top, *seen.keys].filter_map { |object| @growth.site_of(object) }.uniq
      end

      def sample_of(object)
        children = ObjectSpace.reachable_objects_from(object) || []
        return children if children.size <= SAMPLED_MEMBERS

        children.select { |child| Internal === child || @growth.new?(child) }.last(SAMPLED_MEMBERS)
      end

      def path_to(object)
        path = [object]
        path.unshift(@parents[path.first]) until Root === path.first
        path.grep_v(Internal)
      end
    end
  end
end
