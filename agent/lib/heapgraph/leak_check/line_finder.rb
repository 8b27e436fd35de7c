# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # Traces a few more calls, to see which line adds to each holder, and which line of the application led there.
    class LineFinder
      EVENTS = %i[line call return b_call b_return c_call c_return].freeze

      def initialize(leaks)
        @watched = leaks.filter_map do |leak|
          next if leak.containers.empty?

          container = leak.containers.first.object
          size = Objects.size_method(Objects::CLASS.bind_call(container)).bind(container)
          [leak, size, size.call] unless leak.containers.first.copied
        end
        # Without a container to watch, the line that makes the objects stands in.
        @made = (leaks - @watched.map(&:first)).select { |leak| leak.made_at&.library? }
        @lines = Hash.new { |all, path| all[path] = {} }
      end

      def search(repeater, limit)
        return if done?

        trace = TracePoint.new(*EVENTS) { |point| look(point) unless done? }
        trace.enable
        repeater.repeat(limit) { :enough if done? }
      ensure
        trace&.disable
      end

      private

      def done?
        @watched.empty? && @made.empty?
      end

      def look(point)
        @watched.reject! do |watch|
          leak, size, before = watch
          note_addition(leak, point) if (watch[2] = size.call) > before
        end
        @made.reject! { |leak| note_making(leak) if leak.made_at.lineno == point.lineno && leak.made_at.path == point.path }
        @lines[point.path][point.method_id] = point.lineno if point.event == :line
      end

      def note_making(leak)
        leak.app_line = stack.find { |frame| !frame.library? }
      end

      # The holder grew since the previous event.
      def note_addition(leak, point)
        frames = stack
        case point.event
        when :call, :b_call then frames.shift
        when :line, :return, :b_return then frames[0] = Location.new(point.path, @lines[point.path][point.method_id] || point.lineno)
        end
        frames = frames.drop_while { |frame| frame.path.start_with?("<internal:") }
        leak.app_line = frames.find { |frame| !frame.library? }
        leak.added_at = frames.first
      end

      def stack
        caller_locations.filter_map do |frame|
          Location.new(frame.path, frame.lineno) unless frame.path.nil? || frame.path.start_with?(Objects::OWN_FILES)
        end
      end
    end
  end
end
