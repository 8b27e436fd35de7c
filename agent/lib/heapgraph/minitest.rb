# frozen_string_literal: true

require "minitest"
require_relative "leak_check"

module Minitest
  module Assertions
    # Fails if repeating the block keeps ever more in memory. The options are those of Heapgraph::LeakCheck.run.
    def assert_no_leak(message = nil, **options, &block)
      result = Heapgraph::LeakCheck.run(**options, &block)
      assert !result.leak?, -> { [message, result.to_s].compact.join("\n") }
    end
  end
end
