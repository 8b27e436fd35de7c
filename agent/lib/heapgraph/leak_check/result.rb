# frozen_string_literal: true

module Heapgraph
  class LeakCheck
    # One holder and what it keeps.
    class Leak
      MAX_SITES = 4
      PLAIN_CLASSES = %w[Array Hash Proc String Symbol].freeze

      attr_reader :holder, :containers, :made_at
      attr_accessor :added_at, :app_line

      def initialize(holder, containers, sites)
        @holder = holder
        @containers = containers
        @sites = sites.empty? ? newest_member : sites
        @made_at = containers.first&.copied ? Objects.location(containers.first.object) : @sites.first&.location
      end

      def objects_per_call
        @sites.sum(&:per_call)
      end

      def to_s
        shown = @sites.sort_by.with_index { |site, index| [rank(site), index] }.first(MAX_SITES)
        rows = shown.map { |site| ["keeps", "#{number(site.per_call)} #{site.class_name} per call#{", made at #{site.location}" if site.location}"] }
        rest = objects_per_call - shown.sum(&:per_call)
        rows << ["keeps", "#{number(rest)} more objects per call"] if @sites.size > MAX_SITES
        rows << ["grows by", growth] unless @containers.empty?
        rows << ["copied at", made_at] if @containers.first&.copied
        rows << ["added at", added_at] if added_at
        rows << ["from", app_line] if app_line && app_line != added_at
        ["  held by    #{holder}", *rows.map { |label, text| "  #{label.ljust(9)}  #{text}" }].join("\n")
      end

      private

      # The application's own objects say more than a library's, and an Order says more than its Strings.
      def rank(site)
        (PLAIN_CLASSES.include?(site.class_name) ? 2 : 0) + (site.location&.library? ? 1 : 0)
      end

      def growth
        object = @containers.first.object
        amount = number(@containers.sum(&:per_call))
        units = String === object ? %w[byte bytes] : %w[entry entries]
        "#{amount} #{amount == "1" ? units.first : units.last} per call (#{Objects.class_name(object)})"
      end

      # Stands in where no site's objects last: the members of a backlog, or numbers.
      def newest_member
        object = @containers.first.object
        members = Hash === object ? Objects::VALUES.bind_call(object) : Objects.members(object)
        return [] if members.nil? || members.empty?

        [Growth::Site.new(Objects.class_name(members.last), Objects.location(members.last), @containers.sum(&:per_call))]
      end

      def number(value)
        value >= 100 ? value.round.to_s : format("%.2g", value).sub("1e+02", "100")
      end
    end

    Result = Struct.new(:leaks, :warm_up_calls, :calls) do
      def leak?
        !leaks.empty?
      end

      def to_s
        measured = "#{calls} calls, after #{warm_up_calls} to warm up"
        return "Nothing kept growing in #{measured}." unless leak?

        ["The block leaks. Memory grew steadily in #{measured}.", *leaks,
         "A cache that is not full yet looks the same. If this is one, pass the calls that fill it as warmup:."].join("\n\n")
      end
    end
  end
end
