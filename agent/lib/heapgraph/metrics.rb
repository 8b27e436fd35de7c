# frozen_string_literal: true

module Heapgraph
  # The ledger and the peaks of this process, in Prometheus's text format. Peaks are watched from the first call on.
  def self.metrics
    Metrics.text
  end

  module Metrics
    # The ledger takes a fork, so it is read again only after this long.
    LEDGER_SECONDS = 60
    ESCAPES = { "\\" => "\\\\", '"' => '\\"', "\n" => "\\n" }.freeze
    @figures = @read_at = @pid = nil

    class << self
      def text
        return "" unless Ractors.main?

        Errors.suppress { PeakWatcher.join(:metrics) }
        %i[process ledger peaks activities].map { |part| Errors.suppress { Work.apart { send(part) } } }.join.force_encoding(Encoding::UTF_8).scrub
      end

      def read_figures
        @pid, @read_at = Process.pid, Clock.now
        @figures = Memory.figures(fork: true)
      end

      private

      def process
        status, room = Memory.status, MemoryLimit.new.room
        family("rss_bytes", "gauge", "Resident memory.", {} => status[:rss_bytes]) +
          family("highest_rss_bytes", "gauge", "The most resident memory so far.", {} => status[:peak_rss_bytes]) +
          family("limit_bytes", "gauge", "The memory limit with the least room.", {} => room&.limit) +
          family("limit_used_bytes", "gauge", "What is used of that limit, by all that it covers.", {} => room&.used)
      end

      def ledger
        Threads.aside { read_figures } unless @pid == Process.pid && Clock.now - @read_at < LEDGER_SECONDS
        lines = @figures&.key?(:anonymous_bytes) ? Ledger.new(@figures).lines : {}
        family("ledger_bytes", "gauge", "Resident memory by its use, at most a minute old.", lines.transform_keys { |line| { line: line } })
      end

      def peaks
        totals = PeakTotals.totals.group_by { |(name, line), _| { name: without_text(name), line: line } }.transform_values { |like| like.map(&:last) }
        family("peaks_total", "counter", "Rises of RSS that one request, job or thread made.", totals.transform_values { |like| like.sum(&:peaks) }) +
          family("largest_peak_bytes", "gauge", "The largest of those rises.", totals.transform_values { |like| like.map(&:largest_bytes).max })
      end

      def activities
        raised = Hash.new(0)
        ActivityTotals.to_a.each { |total| raised[{ name: without_text(total[:name]) }] += total[:raised_bytes] if total[:raised_bytes].positive? }
        family("raised_bytes_total", "counter", "By how much each request or job has raised the highest RSS.", raised)
      end

      # The text of a label may hold data.
      def without_text(name)
        name.to_s.b.sub(/\t.*/mn, "")
      end

      def family(name, type, help, samples)
        lines = samples.compact.map do |labels, value|
          pairs = labels.map { |label, text| "#{label}=\"#{text.to_s.b.gsub(/[\\"\n]/n, ESCAPES)}\"" }
          "heapgraph_#{name}#{"{#{pairs.join(",")}}" if pairs.any?} #{value.to_i}\n"
        end
        lines.empty? ? "" : "# HELP heapgraph_#{name} #{help}\n# TYPE heapgraph_#{name} #{type}\n#{lines.join}"
      end
    end
  end
  private_constant :Metrics
end
