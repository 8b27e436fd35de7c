# frozen_string_literal: true

module Heapgraph
  module Json
    def self.generate(value)
      case value
      when Hash then "{#{value.map { |key, item| "#{generate(key.to_s)}:#{generate(item)}" }.join(",")}}"
      when Array then "[#{value.map { |item| generate(item) }.join(",")}]"
      when Float then value.round(3).to_s
      when Integer, true, false then value.to_s
      when nil then "null"
      else "\"#{value.to_s.b.gsub(/["\\\x00-\x1f]/n) { |byte| format("\\u%04x", byte.ord) }}\""
      end
    end
  end
  private_constant :Json
end
