# frozen_string_literal: true

require "helper"

class TestActivities < AgentTest
  NAME = "Heapgraph.const_get(:Activity).of(Thread.current)&.name&.sub(/.*\t/, '')"

  def test_labels_nest_and_reach_into_an_enumerator
    assert_equal "[\"outer\", \"inner\", \"outer\", nil]\n[]\n", ruby(<<~RUBY)
      names = Heapgraph.label(:outer) { [#{NAME}, Heapgraph.label("inner") { #{NAME} }, Enumerator.new { |out| out << #{NAME} }.next] }
      p names << #{NAME}
      (Heapgraph.label("failing") { raise "no" } rescue p Thread.current.keys)
    RUBY
  end

  def test_a_fiber_is_not_given_its_neighbours_label
    assert_equal "[\"first\", \"second\", nil]\n", ruby(<<~RUBY)
      fibers = %w[first second].map { |name| Fiber.new { Heapgraph.label(name) { Fiber.yield; Fiber.yield(#{NAME}) } } }
      fibers.each(&:resume)
      p fibers.map(&:resume) << Fiber.new { #{NAME} }.resume
    RUBY
  end

  def test_hooks_come_late_and_survive_gems_that_wrap_the_same_method
    assert_equal "[:prepended, [:aliased, [\"Mailer\", {:queue=>1}]]]\n[:aliased, Errno::ECHILD]\n", ruby(<<~RUBY).gsub("queue: ", ":queue=>")
      module ActiveJob; class Base; def perform_now(**options); [#{NAME}, options]; end; end; end
      class Mailer < ActiveJob::Base; end
      require "etc"
      Heapgraph.const_get(:Frameworks).hook
      ActiveJob::Base.class_eval { alias_method :plain, :perform_now; def perform_now(**options); [:aliased, plain(**options)]; end }
      ActiveJob::Base.prepend(Module.new { def perform_now(**); [:prepended, super]; end })
      p Mailer.new.perform_now(queue: 1)
      Process.singleton_class.class_eval { alias_method :plain, :wait; def wait; [:aliased, (plain rescue $!.class)]; end }
      p Process.wait
    RUBY
  end

  def test_a_path_keeps_only_the_parts_that_the_source_spells
    assert_equal "GET /orders/:id/export\nGET /:id/:id\nShop#show\nGET /a/:b\n", ruby(<<~RUBY)
      File.write("config.ru", 'map("/orders") { run(proc { |env| env["PATH_INFO"].end_with?("/export") }) }')
      class Shop; def initialize; @_action_name = "show"; end; end
      [{ "PATH_INFO" => "/orders/17/export" }, { "PATH_INFO" => "/reset/secretword" },
       { "action_controller.instance" => Shop.new }, { "sinatra.route" => "GET /a/:b" }].each do |env|
        puts Heapgraph.const_get(:RequestName).new(env.merge("REQUEST_METHOD" => "GET")).call
      end
    RUBY
  end
end
