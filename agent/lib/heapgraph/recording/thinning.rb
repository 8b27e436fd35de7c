# frozen_string_literal: true

module Heapgraph
  # Shortens a time line. Of each series it keeps the start, the end, and a middle that is evenly spread in time.
  class Thinning
    Record = Struct.new(:kind, :time, :subject, :text)
    RECORD = /\A\{"kind":"([a-z ]+)","time":([\d.]+)(?:,"(?:id|key)":([^,]+))?.*\}\n\z/n.freeze
    # How many records of each kind stay: the first, in the middle at most, and the last.
    SERIES = {
      "reading" => [10, 160, 60], "census" => [2, 64, 6], "ledger" => [2, 48, 4], "rise" => [4, 100, 50], "dump" => [4, 32, 32],
      "track" => [0, 0, 16], "stacks" => [0, 0, 16], "activities" => [0, 0, 1], "peak dump" => [0, 0, 16], "end" => [0, 0, 1]
    }.freeze
    RISE_BYTES = /"base_bytes":(\d+),"rss_bytes":(\d+)/n.freeze
    NOTABLE_RISES = 8
    FACTORS = [1, 2, 4, 8, 16, 64].freeze

    # A later record replaces an earlier one about the same subject. A line that was cut is dropped.
    def initialize(text)
      records = text.each_line.filter_map { |line| RECORD.match(line)&.then { |found| Record.new(found[1], found[2].to_f, found[3], line) } }
      @records = records.reverse.uniq { |record| record.subject ? [record.kind, record.subject] : record.text }.reverse
    end

    def within(bytes)
      text = nil
      FACTORS.find { |factor| (text = thinned(factor)).bytesize <= bytes }
      text
    end

    private

    def thinned(factor)
      kept = {}.compare_by_identity
      @records.group_by(&:kind).each do |kind, records|
        chosen = SERIES.key?(kind) ? spread(records, *SERIES[kind].map { |count| count.fdiv(factor).ceil }) : records
        chosen += notable(records, NOTABLE_RISES / factor) if kind == "rise"
        chosen.each { |record| kept[record] = true }
      end
      @records.select { |record| kept[record] }.map(&:text).join
    end

    # Steps of a power of two stay in place from one thinning to the next, so no gap widens by chance.
    def spread(records, first, middle, last)
      return records if records.size <= first + middle + last

      step = 2**Math.log2([(records.last.time - records.first.time) / [middle, 1].max, 0.001].max).ceil
      between = middle.zero? ? [] : records[first...-last].uniq { |record| (record.time / step).floor }
      records.first(first) + between + records.last(last)
    end

    # The largest, and those that have whole stacks.
    def notable(rises, count)
      rises.max_by(count) { |rise| rise.text.bytesize } + rises.max_by(count) { |rise| rise.text[RISE_BYTES, 2].to_i - rise.text[RISE_BYTES, 1].to_i }
    end
  end
  private_constant :Thinning
end
