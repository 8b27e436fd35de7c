# frozen_string_literal: true

module Heapgraph
  # The process's own figures, from which heapgraph splits its RSS. A figure that cannot be had is left out.
  module Memory
    HEAP_PAGES_COME_FROM_MALLOC = RUBY_VERSION < "3.1"
    HEAP_PAGE_SIZE = GC::INTERNAL_CONSTANTS.fetch(:HEAP_PAGE_SIZE, 16 << 10) # 2.7 does not say
    TIMEOUT_SECONDS = 10
    FIDDLE_BYTES = 8 << 20 # what a copy takes to load it

    class << self
      # All the figures. Without `fork`, malloc's come only if the application has loaded Fiddle itself.
      def figures(fork:)
        return resident.merge(breakdown) unless fork

        before_fork = nil
        from_copy = breakdown_from_copy(Process.pid, limit: MemoryLimit.new) { before_fork = resident }
        (before_fork || resident).merge(from_copy)
      end

      # Counters that the kernel keeps, so reading them costs the same at any size.
      def status
        sizes = Linux.sizes("/proc/self/status", "VmRSS:", "VmHWM:", "RssAnon:")
        %i[rss_bytes peak_rss_bytes anonymous_bytes].zip(sizes).to_h.compact
      end

      # Read these before forking: afterwards private pages count as shared, and the copy's RSS lacks mapped files.
      def resident
        { **Errors.suppress { totals }.to_h, **Errors.suppress { ruby_heap }.to_h, **Errors.suppress { yjit }.to_h }
      end

      # Yields just before the fork. `pid` is the application's.
      # `thorough` also measures the transient heap. That takes a while, so only a dump asks for it.
      def breakdown_from_copy(pid, limit:, thorough: false, &prepare)
        words = in_copy([], limit, prepare) do
          figures = breakdown.merge(rss_without_proc(pid))
          figures[:transient_resident_bytes] = Errors.suppress { TransientHeap.resident_bytes } if thorough
          figures.compact.flatten.join(" ")
        end
        words.to_s.split(" ").each_slice(2).to_h { |name, value| [name.to_sym, Integer(value, exception: false) || value] }
      end

      # Has jemalloc list the live blocks that it has sampled, into an open file.
      def profile(file)
        status = in_copy([file], MemoryLimit.new) do
          Malloc.write_profile("/dev/fd/#{file.fileno}").tap { Errors.suppress { NativeFrames.append_names(file) } }
        end
        raise Error, "jemalloc wrote no profile" unless status == "0"
      end

      private

      # Loading Fiddle would define constants, and could clash with the version in the application's Gemfile.
      # So a short-lived copy of the process loads it, and looks at its own copy of malloc's state.
      # Returns the block's value as a line of text, or nil if the copy fails.
      def in_copy(files, limit, prepare = nil)
        limit.require_memory(FIDDLE_BYTES, "reading malloc's figures")
        ForkedTask.new(files, prepare: prepare, seconds: (TIMEOUT_SECONDS unless Fork.copy?), watch: (limit.method(:watch) if Fork.copy?)).run do
          ObjectSpace.trace_object_allocations_stop if Tracing.on? # or the tracer's table might grow
          Errors.suppress { Malloc.load_fiddle }
          yield
        end
      rescue Error, SystemCallError, NotImplementedError => e # no working copy, which is no reason to fail a dump
        Errors.log(e)
      end

      def breakdown
        malloc = Errors.suppress { Malloc.state }
        mappings = Errors.suppress { Mappings.resident_bytes } or return {}
        arenas = mappings.delete(:arenas)
        return mappings unless malloc

        pages = HEAP_PAGES_COME_FROM_MALLOC ? ruby_heap[:heap_page_bytes] : 0
        used = malloc[:used] - pages + TransientHeap::MAPPED_BYTES
        # glibc also counts as free what it has given back, so its free bytes are what is left of its arenas.
        free = malloc[:resident_free] || [arenas - malloc[:used_in_arenas], 0].max
        mappings.merge(allocator: malloc[:name], malloc_used_bytes: used, malloc_free_bytes: free)
      end

      def rss_without_proc(pid)
        return {} if Errors.suppress { totals }

        Errors.suppress { { rss_bytes: Integer(IO.popen(["ps", "-o", "rss=", "-p", pid.to_s], &:read)) << 10 } }.to_h
      end

      def totals
        kilobytes = Linux.read("/proc/self/smaps_rollup").scan(/^(\w+): +(\d+) kB/).to_h
        bytes = kilobytes.transform_values { |number| number.to_i << 10 }
        {
          rss_bytes: bytes.fetch("Rss"), anonymous_bytes: bytes.fetch("Anonymous"), swap_bytes: bytes.fetch("Swap"),
          private_bytes: bytes.fetch("Private_Clean") + bytes.fetch("Private_Dirty")
        }
      end

      def ruby_heap
        stat = GC.stat
        {
          heap_page_size: HEAP_PAGE_SIZE, heap_page_bytes: stat[:heap_allocated_pages] * HEAP_PAGE_SIZE,
          slot_bytes: slot_bytes(stat), transient_heap_bytes: TransientHeap::BYTES
        }
      end

      # Ruby 3.2 has slots of several sizes but counts only their sum, so there this is an estimate.
      def slot_bytes(stat)
        return stat[:heap_live_slots] * GC::INTERNAL_CONSTANTS.fetch(:RVALUE_SIZE) unless GC.respond_to?(:stat_heap)

        GC.stat_heap.sum do |_, pool|
          live = pool[:total_allocated_objects]&.-(pool[:total_freed_objects])
          pool[:slot_size] * (live || (pool[:heap_eden_slots] * stat[:heap_live_slots] / stat[:heap_available_slots]))
        end
      end

      def yjit
        return unless Jit.enabled?(:YJIT)

        { jit_data_bytes: RubyVM::YJIT.runtime_stats&.[](:yjit_alloc_size), jit_flushes: Jit.flushes }.compact
      end
    end
  end
  private_constant :Memory
end
