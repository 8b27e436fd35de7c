# frozen_string_literal: true

require "helper"

# The agent finds the line that adds to a container, given only its address.
class TestLineSearch < AgentTest
  SEARCH = <<~RUBY
    module Adds
      def self.add(kind, stacks: nil, **) ($lines ||= []) << stacks[0][:frames].first[/[\\w.-]+:\\d+/] if stacks end
    end
    def line_of(container, &add)
      200.times(&add)
      address = Heapgraph.const_get(:Core).address(container)
      search = Thread.new { Heapgraph.const_get(:LineSearch).new(Adds, 0.5).run([address]) }
      (1000..).each { |number| search.join(0.002) ? break : add.call(number) }
      $lines.pop
    end
  RUBY
  APPLICATION = <<~RUBY
    ALL = []
    def by_constant(number) ALL << number end
    $all = {}
    def by_global(number) $all[number] = 1 end
    class Store; attr_reader :kept_rows; def initialize; @kept_rows = []; @topics = { news: [] } end
      def subscribe(number) @topics[:news] << number end end
    STORE = Store.new
    def by_reader(number) STORE.kept_rows << number end
    def by_thread(number) Thread.main[:audit_trail] << number end
    def closure; seen = []; [seen, ->(number) { seen << number }] end
    module Lazy; def self.rows; @rows ||= [] end end
    def by_memo(number) Lazy.rows.push(number) end
  RUBY

  def test_each_kind_of_owner
    assert_equal "#{[2, 4, 6, 8, 9, 10, 12].map { |line| "app.rb:#{line}" }.join(" ")}\n", ruby(SEARCH + <<~RUBY)
      File.write("app.rb", #{APPLICATION.dump})
      load File.expand_path("app.rb")
      seen, add = closure
      puts [
        line_of(ALL) { |number| by_constant(number) }, line_of($all) { |number| by_global(number) },
        line_of(STORE.instance_variable_get(:@topics)[:news]) { |number| STORE.subscribe(number) },
        line_of(STORE.kept_rows) { |number| by_reader(number) }, line_of(Thread.main[:audit_trail] = []) { |number| by_thread(number) },
        line_of(seen, &add), line_of(Lazy.rows) { |number| by_memo(number) }
      ].join(" ")
    RUBY
  end
end
