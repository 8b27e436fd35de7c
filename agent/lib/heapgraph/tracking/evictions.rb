# frozen_string_literal: true

module Heapgraph
  # Tells a cache's eviction from other code that removes entries, such as `reset!` or `unsubscribe`, by its source text.
  # An eviction depends on how many entries there are, or on an entry's age.
  module Evictions
    BY_SIZE = /\b(size|length|count|bytesize)\s*(>|>=|==)\s*(?!0\b)[\w@]|[\w)]\s+(<|<=)\s+[\w@.:]*\b(size|length|count)\b/.freeze
    BY_AGE = /(?i:expir|evict|stale|cutoff|\bttl\b|_ttl\b|\bmax_age\b|\.ago\b)|[<>]=?.*\bnow\b|\bnow\b.*\s[<>]=?\s/.freeze
    COMMENT = /(^|\s)#\s.*/.freeze
    METHOD_START = /\A\s*def\s/.freeze
    LINES_BEFORE = 3 # the `if` or `while` around the removal

    class << self
      # Each removal is "file:line".
      def among(removals)
        sources = Hash.new { |all, file| all[file] = lines_of(file) }
        removals.select do |place|
          file, _, number = place.rpartition(":")
          lines_up_to(sources[file], number.to_i).any? { |line| BY_SIZE.match?(line) || BY_AGE.match?(line) }
        end
      end

      private

      def lines_of(file)
        (Errors.suppress { File.binread(file, IseqFinder::MAX_FILE_SIZE) } if File.file?(file)).to_s.lines
      end

      # The line, and those just before it in the same method.
      def lines_up_to(source, number)
        lines = source.first([number, 0].max).last(LINES_BEFORE + 1)
        lines.drop(lines.rindex { |line| METHOD_START.match?(line) } || 0).map { |line| line.sub(COMMENT, "") }
      end
    end
  end
  private_constant :Evictions
end
