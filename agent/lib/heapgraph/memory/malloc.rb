# frozen_string_literal: true

module Heapgraph
  # Asks glibc's malloc or jemalloc how much it has handed out.
  module Malloc
    # Every Ruby process has allocated more than this, so an allocator that reports less is loaded but not in use.
    MIN_IN_USE = 1 << 20

    class << self
      # Only ever called in a copy of the process. It loads Fiddle by its path, since Bundler hides gems that the Gemfile lacks.
      def load_fiddle
        return if loaded?

        $VERBOSE = nil
        Threads.aside do # a signal handler may not load files
          folders = %w[fiddle.so fiddle.bundle fiddle.rb].filter_map { |name| folder_of(name) }
          $LOAD_PATH.unshift(*folders)
          load File.join(folders.last, "fiddle.rb")
        end
      end

      def state
        return unless loaded?

        found = [Errors.suppress { jemalloc }, Errors.suppress { glibc }].compact.max_by { |each| each[:used] }
        found if found && found[:used] >= MIN_IN_USE
      end

      # Has a copy let go of glibc's free pages, which are then not doubled when the application writes to them.
      def trim
        call("malloc_trim", 0)
      end

      # Returns 0, or the number of an error.
      def write_profile(path)
        name = Fiddle::Pointer["#{path}\0"]
        call("mallctl", "prof.dump", nil, nil, name.ref, Fiddle::SIZEOF_VOIDP)
      end

      # Calls a C function of the process. Each argument is a pointer, or an integer of the same width.
      def call(name, *arguments, returns: Fiddle::TYPE_INT)
        types = [Fiddle::TYPE_VOIDP] * arguments.size
        Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], types, returns).call(*arguments)
      end

      private

      def loaded?
        !Object.autoload?(:Fiddle) && defined?(::Fiddle::Function) && ::Fiddle.respond_to?(:last_error=)
      end

      # Fiddle is in the standard library up to Ruby 3.4, and a gem that comes with Ruby after that.
      def folder_of(name)
        require "rbconfig"
        config = RbConfig::CONFIG
        gems = File.join(config["rubylibprefix"], "gems", config["ruby_version"])
        of_gems = Dir.glob(["extensions/*/*/fiddle-*", "gems/fiddle-*/lib"], base: gems).map { |each| File.join(gems, each) }
        [*config.values_at("rubyarchdir", "rubylibdir"), *of_gems.sort.reverse, *$LOAD_PATH].find do |folder|
          File.file?(File.join(folder, name))
        end
      end

      def jemalloc
        call("mallctl", "epoch", nil, nil, [1].pack("Q"), 8) # refreshes the statistics
        used, resident = %w[stats.allocated stats.resident].map do |name|
          value = [0].pack("J")
          return nil unless call("mallctl", name, value, [value.bytesize].pack("J"), nil, 0).zero?

          value.unpack1("J")
        end
        { name: "jemalloc", used: used, resident_free: resident - used }
      rescue Fiddle::DLError # it is not loaded
        nil
      end

      # mallinfo2 would be simpler, but Fiddle cannot take a struct that is returned by value.
      def glibc
        places = Fiddle::Pointer.malloc(2 * Fiddle::SIZEOF_VOIDP, Fiddle::RUBY_FREE)
        Fiddle::Handle::DEFAULT["malloc_info"] # raises on musl and macOS, before there is anything to free
        stream = call("open_memstream", places, places + Fiddle::SIZEOF_VOIDP, returns: Fiddle::TYPE_VOIDP)
        call("malloc_info", 0, stream)
        call("fclose", stream)
        text = places.ptr.to_s
        Fiddle.free(places.ptr.to_i)
        # The sums over all arenas come last, so `to_h` keeps them and not the figures of a single arena.
        sizes = text.scan(/<(?:total|system) type="(\w+)".* size="(\d+)"/).to_h.transform_values(&:to_i)
        in_arenas = sizes.fetch("current") - sizes.fetch("fast") - sizes.fetch("rest")
        { name: "glibc", used: in_arenas + sizes.fetch("mmap"), used_in_arenas: in_arenas }
      end
    end
  end
  private_constant :Malloc
end
