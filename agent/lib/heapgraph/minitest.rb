# frozen_string_literal: true

require "minitest"
require_relative "leak_check"
require_relative "peak_check"

module Minitest
  module Assertions
    # Fails if repeating the block keeps ever more in memory. The options are those of Heapgraph::LeakCheck.run.
    def assert_no_leak(message = nil, **options, &block)
      result = Heapgraph::LeakCheck.run(**options, &block)
      assert !result.leak?, -> { [message, result.to_s].compact.join("\n") }
    end

    # Fails if the block takes `limit` more memory at any moment. `limit` is a number of bytes, or a size such as "50MB".
    def assert_peak_below(limit, message = nil, &block)
      check = Heapgraph::PeakCheck.new(limit, &block)
      assert check.below?, -> { [message, check.to_s].compact.join("\n") }
    end
  end
end
