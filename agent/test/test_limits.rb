# frozen_string_literal: true

require "helper"

class TestLimits < AgentTest
  def test_sizes_are_read_as_people_write_them
    sizes = ["512MB", " 1.5 g ", "2Gi", "100", "64kib", "lots", "", "-1M"].map { |text| internal(:Sizes).parse(text) }
    assert_equal [512_000_000, 1_500_000_000, 2 << 30, 100, 65_536, nil, nil, nil], sizes
  end

  def test_a_dump_that_has_no_room_is_declined_and_leaves_no_file
    skip "only Linux tells the memory in use" if internal(:Memory).status.empty?
    code = 'Heapgraph.dump("1.json") rescue p($!.class, $!.message, Dir["1.json*"])'
    assert_match(/Declined.*can be spared below the HEAPGRAPH_LIMIT of 12 MB"\n\[\]/m, ruby(code, env: { "HEAPGRAPH_LIMIT" => "12MB" }))
    assert_match(/HEAPGRAPH_LIMIT is not a size/, ruby(code, env: { "HEAPGRAPH_LIMIT" => "plenty" }))
    assert_equal "", ruby(code, env: { "HEAPGRAPH_LIMIT" => "200MB" })
  end

  def test_the_copy_is_ended_when_the_application_takes_the_room
    skip "only Linux tells the memory in use" if internal(:Memory).status.empty?
    assert_match(/memory ran short below the HEAPGRAPH_LIMIT.*\n\[\]/, ruby(<<~RUBY, env: { "HEAPGRAPH_LIMIT" => "100MB" }))
      Heapgraph.const_get(:Dump).prepend(Module.new { def write_heap; File.write("began", ""); sleep; end })
      dump = Thread.new { Heapgraph.dump("1.json") rescue puts $!.message }
      sleep 0.01 until File.exist?("began")
      $taken = "x" * 90_000_000
      dump.join
      p Heapgraph.const_get(:Linux).children.to_a
    RUBY
  end

  def test_only_integers_that_are_named_as_bounds_count
    names = %i[@max_size LIMIT @@keep @pin @capital]
    assert_equal(%i[@max_size LIMIT @@keep], names.select { |name| internal(:Limits).bound?(name, 10) })
  end
end
