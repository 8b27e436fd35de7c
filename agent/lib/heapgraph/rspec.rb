# frozen_string_literal: true

require "rspec/expectations"
require_relative "leak_check"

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
