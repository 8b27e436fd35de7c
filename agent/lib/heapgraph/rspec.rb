# frozen_string_literal: true

require "rspec/expectations"
require_relative "leak_check"
require_relative "peak_check"

# expect { ... }.not_to leak. The options are those of Heapgraph::LeakCheck.run.
RSpec::Matchers.define :leak do |options = {}|
  supports_block_expectations

  # An expectation that fails inside the block must not count as "no leak".
  match(notify_expectation_failures: true) do |block|
    raise ArgumentError, "leak needs a block: expect { ... }.not_to leak" unless block.is_a?(Proc)

    @result = Heapgraph::LeakCheck.run(**options, &block)
    @result.leak?
  end

  failure_message { @result.to_s }
  failure_message_when_negated { @result.to_s }
end

# expect { ... }.to peak_below("50MB")
RSpec::Matchers.define :peak_below do |limit|
  supports_block_expectations

  match(notify_expectation_failures: true) do |block|
    raise ArgumentError, "peak_below needs a block: expect { ... }.to peak_below(size)" unless block.is_a?(Proc)

    (@check = Heapgraph::PeakCheck.new(limit, &block)).below?
  end

  failure_message { @check.to_s }
  failure_message_when_negated { @check.to_s }
end
