# frozen_string_literal: true

require "helper"
require "json"

class TestJson < AgentTest
  def test_values_survive_a_real_parser
    value = { "text" => "quote \" slash \\ line \n nul \0 é", "all" => [1, -2**70, true, false, nil, {}] }
    assert_equal '{"7":0.333}', internal(:Json).generate(7 => 1 / 3.0)
    assert_equal value, JSON.parse(internal(:Json).generate(value).dup.force_encoding("UTF-8"))
  end
end
