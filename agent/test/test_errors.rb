# frozen_string_literal: true

require "helper"

class TestErrors < AgentTest
  def test_the_debug_setting_shows_what_is_swallowed
    code = 'Heapgraph.const_get(:Errors).suppress { raise "no luck" }'
    assert_equal "", ruby(code)
    assert_match(/heapgraph\[\d+\]: RuntimeError: no luck at -e:1/, ruby(code, env: { "HEAPGRAPH_DEBUG" => "1" }))
  end
end
