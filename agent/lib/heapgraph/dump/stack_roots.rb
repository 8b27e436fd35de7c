# frozen_string_literal: true

module Heapgraph
  # What is on the threads' stacks. A fork ends the other threads and empties their stacks, so it is listed before.
  class StackRoots
    Stack = Struct.new(:holder, :thread, :objects, :frames)
    Wrapper = ObjectSpace::InternalObjectWrapper
    MODULE_TO_S = Module.instance_method(:to_s)
    MAX_DEPTH = 1000

    # A stack hangs off its thread or, once its fiber has a Ruby object, off that.
    def initialize
      @stacks = Threads.of_application.flat_map do |thread|
        frames = thread.backtrace_locations(0, MAX_DEPTH) || []
        own = Stack.new(thread, thread_label(thread, frames), held_by(thread), frames)
        [own, *own.objects.grep(Fiber).map { |fiber| Stack.new(fiber, own.thread, held_by(fiber), frames) }]
      end
    end

    # Gives the address of its holder, its own address and a label for each root.
    # They come as a single String, which adds no objects to the dump.
    def take
      @stacks.flat_map do |stack|
        holder = Core.address(stack.holder)
        labels = labels_of(stack)
        stack.objects.each_with_index.flat_map { |object, at| [holder, address(object), labels[at]&.delete("\0\n")] }
      end.join("\0") << "\0"
    end

    def release
      @stacks.each { |stack| stack.objects.clear }.clear
    end

    private

    def held_by(object)
      ObjectSpace.reachable_objects_from(object) || []
    end

    # A thread's own name may be a secret, so it goes by its block.
    def thread_label(thread, frames)
      return "the main thread" if thread == Thread.main

      first = frames.last if frames.size < MAX_DEPTH
      first&.path ? "the thread of #{File.basename(first.path).b}:#{first.lineno}" : "a thread"
    end

    def address(object)
      Wrapper === object ? object.inspect[/0x(\h+)/, 1].hex : Core.address(object)
    end

    # Ruby lists a stack from its base: a method's variables, then its method entry, then the place to which
    # they have moved if a block captured them. Values that are no objects, and repeats, are left out.
    def labels_of(stack)
      names = stack.frames.map(&:base_label).uniq
      labels = []
      stack.objects.each_with_index do |entry, at|
        next unless Wrapper === entry && !labels[at]

        name, variables = Errors.suppress { method_of(entry, names) }
        next unless name

        places = (at - 1).downto(0).take_while { |place| !(Wrapper === stack.objects[place]) }.first(variables)
        places << (at + 1) if captures?(stack.objects[at + 1], entry)
        places.each { |place| labels[place] = "(local of #{name.b}, in #{stack.thread})" }
      end
      labels
    end

    # The name of the method whose entry this is, and how many variables it has.
    def method_of(entry, names)
      parts = held_by(entry)
      return unless parts.all? { |part| Module === part || Wrapper === part } && (owner = parts.grep(Module).first)

      name = parts.grep(Wrapper).flat_map { |code| held_by(code).grep(String) }.reverse.find { |text| names.include?(text) }
      code = name && RubyVM::InstructionSequence.of(Core::METHOD.bind_call(owner, name))
      ["#{prefix_of(owner)}#{name}", code.to_a[10].size] if code
    end

    def prefix_of(owner)
      return "#{MODULE_TO_S.bind_call(owner)[/\A#<Class:([\w:]+)>\z/, 1]}." if Core::SINGLETON.bind_call(owner)

      Object.equal?(owner) ? "" : "#{Core::NAME.bind_call(owner).to_s[/\A[^#].*/]}#"
    end

    def captures?(candidate, entry)
      Wrapper === candidate && held_by(candidate).any? { |held| Wrapper === held && address(held) == address(entry) }
    end
  end
  private_constant :StackRoots
end
