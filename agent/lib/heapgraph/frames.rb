# frozen_string_literal: true

module Heapgraph
  # Tells the application's frames from those of gems and of Ruby, where the agent must choose before heapgraph sees them.
  module Frames
    LIBRARY = %r{/gems/|/ruby/|\A<internal:|\A\((?:eval|erb)\b|(?:\A|/)s?bin/[^/.:]+(?::|\z)}n.freeze

    class << self
      # `text` is a path, or a frame that begins with one.
      def own?(text)
        !text.nil? && !LIBRARY.match?(text.b) && !Core.own_file?(text)
      end

      # As "file:line".
      def own_place(frames)
        frames.find { |frame| own?(frame) }&.b&.[](/\A.*?:-?\d+(?=:in )/mn)
      end

      # A Rails stack has some two hundred frames, and all but these say little.
      def shortened(frames, innermost: 12, own: 20)
        frames.first(innermost) + frames.drop(innermost).select { |frame| own?(frame) }.first(own)
      end
    end
  end
  private_constant :Frames
end
