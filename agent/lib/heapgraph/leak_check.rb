# frozen_string_literal: true

require "objspace"
require "rbconfig"
require "fiber" if RUBY_VERSION < "3.1"

require_relative "leak_check/objects"
require_relative "leak_check/repeater"
require_relative "leak_check/census"
require_relative "leak_check/growth"
require_relative "leak_check/heap_walk"
require_relative "leak_check/path_names"
require_relative "leak_check/line_finder"
require_relative "leak_check/result"

module Heapgraph
  # Repeats a block, and tells whether that keeps ever more in memory. It needs nothing of the agent.
  class LeakCheck
    class Error < StandardError; end

    # A quick block gets enough calls to show a leak of one call in a thousand, and to see batches come and go.
    # The rounds differ in length, so that a buffer that is emptied in cycles does not keep step with them.
    WARM_UP = Repeater::Limit.new(2000, 0.3)
    ROUNDS = [[2300, 0.2], [3700, 0.25], [5300, 0.3]].map { |limit| Repeater::Limit.new(*limit) }.freeze
    LINE_SEARCH = Repeater::Limit.new(3000, 0.3)
    MAX_LEAKS = 3

    # `warmup` and `calls` are numbers of calls, before and while measuring. By default they fit the block's speed.
    def self.run(warmup: nil, calls: nil, &block)
      raise ArgumentError, "the leak check needs a block" unless block
      raise ArgumentError, "warmup: must be a number of calls" unless warmup.nil? || (Integer === warmup && warmup >= 0)
      unless calls.nil? || (Integer === calls && calls >= ROUNDS.size * Repeater::MIN_CALLS)
        raise ArgumentError, "calls: must be at least #{ROUNDS.size * Repeater::MIN_CALLS}"
      end

      rounds = calls ? ROUNDS.each_index.map { |round| Repeater::Limit.new((calls + round) / ROUNDS.size) } : ROUNDS
      new(block).run(warmup ? Repeater::Limit.new(warmup) : WARM_UP, rounds)
    end

    def initialize(block)
      @block = block
    end

    def run(warm_up, rounds)
      @block.call # it may load much code, which tracing would slow
      Objects.tracing do
        @repeater = Repeater.new(@block)
        warm_up_calls = @repeater.repeat(warm_up) + 1
        growth = Growth.new(@repeater)
        Result.new(growth.lasts?(rounds) ? leaks(growth) : [], warm_up_calls, growth.calls)
      end
    end

    private

    def leaks(growth)
      holders = without_bystanders(HeapWalk.new(@block, growth).holders, growth)
      leaks = holders.group_by { |holder| PathNames.pattern(holder.path) }.map do |pattern, alike|
        containers = alike.flat_map(&:containers)
        is_one_holder = alike.one? && (containers.any? || !growth.site_of(alike.first.path[1]))
        Leak.new(is_one_holder ? PathNames.of(alike.first.path) : pattern, containers, alike.flat_map(&:sites))
      end
      leaks = leaks.sort_by.with_index { |leak, index| [-leak.objects_per_call, index] }.first(MAX_LEAKS)
      LineFinder.new(leaks).search(@repeater, LINE_SEARCH)
      leaks
    end

    # A full cache of Strings passes for a leak beside a real leak of Strings, which alone raises their count.
    def without_bystanders(holders, growth)
      explained = holders.select { |holder| holder.containers.any? }.flat_map(&:sites).group_by(&:class_name)
      holders.select do |holder|
        holder.containers.any? || holder.sites.any? do |site|
          rest = growth.net_per_call(site.class_name) - explained.fetch(site.class_name, []).sum(&:per_call)
          rest >= site.per_call * Growth::MIN_RATE_RATIO
        end
      end
    end
  end
end
