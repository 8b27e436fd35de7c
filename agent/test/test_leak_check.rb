# frozen_string_literal: true

require "helper"
require "heapgraph/minitest"

module Shop
  Order = Struct.new(:number)
  Link = Struct.new(:before)
  LISTENERS = { saved: [] }.freeze
  NUMBERS = []
  LOG = +""
  @last = nil
  @history = +"begin"

  class << self
    attr_accessor :last, :history
  end
end

# The blocks are quick, so a few hundred calls stand in for the default thousands.
class TestLeakCheck < AgentTest
  CALLS = { warmup: 30, calls: 300 }.freeze

  def failure(**options, &block)
    assert_raises(Minitest::Assertion) { assert_no_leak(**CALLS, **options, &block) }.message
  end

  def here(offset = 0)
    "test_leak_check.rb:#{caller_locations(1, 1).first.lineno + offset}"
  end

  def assert_row(label, text, message)
    assert_match(/^  #{label} +.*#{Regexp.escape(text)}$/, message)
  end

  def test_it_names_the_class_the_count_the_lines_and_the_holder
    message = failure do
      orders = Array.new(2) { Shop::Order.new }
      Shop::LISTENERS[:saved] << -> { orders }
    end
    assert_row "held by", " Shop::LISTENERS[:saved]", message
    assert_row "keeps +2 Shop::Order per call, made at", here(-4), message
    assert_row "added at", here(-4), message
  end

  def test_a_string_and_an_array_that_grow_in_place
    assert_match(/held by +Shop::LOG\n +grows by +3 bytes per call/, failure { Shop::LOG << "abc" })
    assert_match(/held by +Shop::NUMBERS\n +keeps +1 Integer per call/, failure { Shop::NUMBERS << 7 })
  end

  def test_a_string_that_is_replaced_by_longer_copies
    message = failure { Shop.history += "abc" }
    assert_match(/held by +Shop.@history\n +grows by +3 bytes/, message)
    assert_row "copied at", here(-2), message
  end

  def test_a_chain
    assert_match(/held by +Shop.@last\n +keeps +1 Shop::Link per call/, failure { Shop.last = Shop::Link.new(Shop.last) })
  end

  def test_holders_outside_modules
    rows = []
    assert_row "held by", "the test's block → local rows", (failure { rows << Object.new })
    assert_row "held by", "Thread.current[:spans]", (failure { (Thread.current[:spans] ||= []) << Object.new })
    assert_row "held by", "$leak_check_seen", (failure { ($leak_check_seen ||= {})[Object.new] = true })
  end

  def test_a_leak_in_a_library_names_the_line_of_the_application
    eval("module Journal; OPEN = []; def self.open; OPEN << Object.new; end; end", TOPLEVEL_BINDING, "/gems/journal-1.0/lib/journal.rb")
    message = failure { Journal.open }
    assert_row "added at", " journal-1.0/lib/journal.rb:1", message
    assert_row "from", here(-2), message
  end

  def test_no_gc_cuts_a_walk_of_the_heap_short
    assert_equal ["[0, 0, 0, 0]", true], alone(<<~RUBY, "-rheapgraph/leak_check")
      missed = Array.new(4) do
        garbage = Array.new(1_000_000) { Object.new }
        kept = {}.compare_by_identity
        2000.times { kept[Object.new] = true }
        garbage.clear
        GC.start
        steps = 0
        Heapgraph::LeakCheck::Objects.each { |object| kept.delete(object); GC.start if ((steps += 1) % 2000).zero? }
        kept.size
      end
      print missed
    RUBY
  end

  def test_a_full_cache_is_no_leak_and_does_not_hide_one
    cache = (1..1000).to_h { |key| [key, Shop::Order.new] }
    key = 1000
    use = -> { cache.shift && (cache[key += 1] = Shop::Order.new(key)) }
    assert_no_leak(**CALLS, &use)
    message = failure { use.call && (key % 10).zero? && (Shop.last = Shop::Link.new(Shop.last)) }
    assert_equal ["0.1 Shop::Link"], message.scan(/keeps +(\S+ \S+)/).flatten
  end

  def test_a_batch_a_pool_and_throwaway_classes_are_no_leak
    batch = []
    assert_no_leak(**CALLS) { (batch << Object.new).size == 97 && batch.clear }
    free = Array.new(1000) { Object.new }
    taken = []
    assert_no_leak(**CALLS) { taken << free.pop }
    assert_no_leak(**CALLS) { Shop.last = Class.new.new }
  end

  def test_a_cache_passes_once_the_warm_up_fills_it
    memo = {}
    calls = 0
    use = proc { memo[(calls += 1) % 1000] ||= Object.new }
    assert_includes failure(&use), "warmup:"
    assert_no_leak(**CALLS, warmup: 1000, &use)
  end

  def test_an_error_of_the_block_comes_through_and_tracing_ends
    calls = 0
    assert_raises(IOError) { assert_no_leak { raise IOError if (calls += 1) == 3 } }
    assert_nil ObjectSpace.allocation_sourceline(Object.new)
  end

  def test_mistakes_are_refused
    assert_raises(ArgumentError) { assert_no_leak }
    assert_raises(ArgumentError) { assert_no_leak(calls: 2) { nil } }
  end

  def alone(code, *options)
    Dir.mktmpdir("hg") do |folder|
      output, status = Open3.capture2e({ "HEAPGRAPH_SOCKETS" => folder }, RbConfig.ruby, "-I", LIB, *options, "-e", code)
      assert_empty Dir.children(folder)
      [output, status.success?]
    end
  end

  def test_requiring_it_starts_nothing
    code = "p ObjectSpace.each_object(Thread).count, defined?(Heapgraph::Agent)"
    assert_equal ["1\nnil\n", true], alone(code, "-w", "-rheapgraph/leak_check")
  end

  def test_a_leak_of_threads_is_cut_short
    output, = alone(<<~RUBY, "-rheapgraph/leak_check")
      KEPT = []
      puts Heapgraph::LeakCheck.run { Thread.new { sleep } }, Thread.list.size < 1000
    RUBY
    assert_match(/a thread that has not ended.*1 Thread per call.*true/m, output)
  end

  def test_beside_a_ractor_it_refuses_to_pass_blindly
    skip "this Ruby has no Ractors" unless defined?(Ractor)

    output, success = alone("Ractor.new { sleep }; Heapgraph::LeakCheck.run { nil }", "-rheapgraph/leak_check")
    assert_equal [true, false], [output.include?("Ruby hides the heap once a Ractor has started"), success]
  end

  def test_rspec
    skip "RSpec is not installed for this Ruby" if Gem::Specification.find_all_by_name("rspec").empty?
    output, = alone(<<~RUBY, "-rrspec/autorun", "-rheapgraph/rspec")
      KEPT = []
      RSpec.describe "a block" do
        it("passes") { expect { Object.new }.not_to leak }
        it("leaks") { expect { KEPT << Object.new }.to leak(calls: 30) }
        it("fails") { expect { KEPT << Object.new }.not_to leak }
        it("stays low") { expect { Object.new }.to peak_below("20MB") }
        it("peaks") { expect { "x" * 40_000_000 }.not_to peak_below("20MB") }
        it("fails inside") { expect { expect(1).to eq 2 }.not_to leak }
      end
    RUBY
    assert_match(/1\) a block fails\n.*held by +KEPT\n.*2\) a block fails inside.*6 examples, 2 failures/m, output)
  end
end
