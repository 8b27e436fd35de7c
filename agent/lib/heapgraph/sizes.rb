# frozen_string_literal: true

module Heapgraph
  # Sizes as people write them: 512MB, 1.5G, 2Gi.
  module Sizes
    WRITTEN = /\A\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?\s*\z/i.freeze

    class << self
      # nil if `text` is no size.
      def parse(text)
        number, unit, binary = WRITTEN.match(text.to_s.b)&.captures
        return unless number

        (number.to_r * ((binary.to_s.empty? ? 1000 : 1024)**(unit ? "kmgt".index(unit.downcase) + 1 : 0))).to_i
      end

      # The size in an environment variable, or nil if that is not set.
      def setting(name)
        return if ENV[name].to_s.strip.empty?

        parse(ENV[name]) or raise Declined.new("#{name} is not a size", "Write it as 512MB or 2GB, and restart the process.")
      end

      def text(bytes)
        bytes < 1e9 ? "#{(bytes / 1e6).round} MB" : format("%.2f GB", bytes / 1e9)
      end
    end
  end
  private_constant :Sizes
end
