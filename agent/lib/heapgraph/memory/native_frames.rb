# frozen_string_literal: true

module Heapgraph
  # For `heapgraph hunt --native`, which brings a library that adds Ruby's stack to jemalloc's samples.
  # That library may not allocate, so it leaves numbers, and a copy of the process turns them into names.
  module NativeFrames
    HEADING = "\nRUBY_NAMES:\n"
    SLOTS = 1 << 16 # as in the library
    RELEASING = %i[close destroy! free finish dispose release].freeze

    class << self
      def start
        library = ENV["HEAPGRAPH_NATIVE_FRAMES"]
        require library if library
      end

      # Only ever called in a copy of the process, with Fiddle loaded.
      def append_names(profile)
        modules = ObjectSpace.each_object(Module).select { |mod| Core::NAME.bind_call(mod) }
        owners = by_address(modules)
        methods, frames = texts.partition { |_, (path, _)| path.empty? }.map(&:to_h)
        methods.transform_values! { |_, numbers| Errors.suppress { c_method(owners, *numbers.split(" ").map(&:to_i)) } }
        profile.seek(0, :END)
        profile.write(HEADING, Json.generate(frames: frames, methods: methods.compact, imports: Errors.suppress { imports(modules) } || []))
        profile.flush
      end

      private

      # Pairs of strings, by their offsets.
      def texts
        start, slots = %w[heapgraph_texts heapgraph_text_offsets].map { |name| Fiddle::Pointer.new(Fiddle::Handle::DEFAULT[name]) }
        (slots[0, SLOTS * 4].unpack("L*") - [0]).to_h do |offset|
          first = (start + offset).to_s
          [offset, [first, (start + offset + first.bytesize + 1).to_s]]
        end
      end

      # What can own a method, with the module that names it. An address is looked up, since its class may be gone.
      def by_address(modules)
        modules.each_with_object({}) do |mod, owners|
          singleton = ObjectSpace.internal_class_of(mod)
          owners[Fiddle.dlwrap(singleton)] = [singleton, mod, "."] if Core::SINGLETON.bind_call(singleton)
          owners[Fiddle.dlwrap(mod)] = [mod, mod, "#"]
        end
      end

      # Its name, and the method that releases objects of its class. Nil for a method that is written in Ruby.
      def c_method(owners, address, id, known_as_c)
        owner, mod, joint = owners[address]
        name = Malloc.call("rb_id2name", id, returns: Fiddle::TYPE_VOIDP)
        return if name.null?
        return known_as_c == 1 ? [name.to_s, nil] : nil unless owner

        file, = Core::METHOD.bind_call(owner, name.to_s.force_encoding(Encoding::UTF_8)).source_location if known_as_c.zero?
        return if file && !file.start_with?("<internal:")

        release = RELEASING.find { |each| Core::PUBLIC.bind_call(mod, each) }
        ["#{Core::NAME.bind_call(mod).b}#{joint}#{name}", release && "#{Core::NAME.bind_call(mod)}##{release}"]
      end

      # Fiddle's `extern` makes a method that claims to stand in the application's file. Each is [file, label, name].
      def imports(modules)
        modules.flat_map do |mod|
          functions = Core::IVAR.bind_call(mod, :@func_map)
          (Hash === functions ? functions.keys : []).filter_map do |name|
            file, = Core::METHOD.bind_call(mod, name).source_location
            [file, name, "#{Core::NAME.bind_call(mod)}.#{name}"]
          rescue NameError, TypeError
            nil
          end
        end
      end
    end
  end
  private_constant :NativeFrames
end
