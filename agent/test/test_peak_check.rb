# frozen_string_literal: true

require "helper"
require "heapgraph/minitest"

class TestPeakCheck < AgentTest
  def hoard
    rows = Array.new(60_000) { "x" * 1000 }
    sleep 0.3
    rows.size
  end

  def test_a_peak_fails_also_when_it_fits_in_memory_that_was_freed
    2.times do
      failure = assert_raises(Minitest::Assertion) { assert_peak_below("30MB") { hoard } }
      assert_match(/took \d+ MB at its peak, and the limit is 30 MB. It rose most at .*test_peak_check.rb:[89]\./, failure.message)
    end
  end

  def test_the_same_work_row_by_row_passes
    assert_peak_below(30_000_000) { 60_000.times { ("x" * 1000).clear } }
  end

  def test_a_limit_that_is_no_size_is_refused
    assert_raises(ArgumentError) { assert_peak_below("little") { nil } }
  end
end
