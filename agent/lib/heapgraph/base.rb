# frozen_string_literal: true

# Defines the agent, and starts nothing. A process may meet both the gem and the single file; the first one stays.
return if defined?(Heapgraph::Agent)

module Heapgraph
  # What the paths of the agent's frames begin with: the gem's folder, or else the single file.
  SOURCE = __FILE__.delete_suffix("base.rb").b.freeze
  private_constant :SOURCE
end

# No gem may load before Bundler has chosen versions. That rules out json.
require "objspace"

require_relative "version"
require_relative "whole_socket"
require_relative "errors"
require_relative "json"
require_relative "core"
require_relative "clock"
require_relative "sizes"
require_relative "work"
require_relative "linux"
require_relative "threads"
require_relative "ractors"
require_relative "fork/gc_pause"
require_relative "collection"
require_relative "fork/children"
require_relative "fork/child_signal"
require_relative "fork/memory_limit"
require_relative "fork/page_reuse"
require_relative "fork/fork"
require_relative "fork/forked_task"
require_relative "memory/class_histogram"
require_relative "memory/census"
require_relative "memory/malloc"
require_relative "memory/mappings"
require_relative "memory/transient_heap"
require_relative "memory/memory"
require_relative "dump/tracing_budget"
require_relative "dump/tracing"
require_relative "dump/limits"
require_relative "dump/sidecar"
require_relative "dump/names"
require_relative "dump/batches"
require_relative "dump/stack_roots"
require_relative "dump/dump"
require_relative "dump/disk_space"
require_relative "dump/to_path"
require_relative "tracking/introspection"
require_relative "tracking/size_probe"
require_relative "tracking/bytecode"
require_relative "tracking/iseq_finder"
require_relative "tracking/jit"
require_relative "tracking/sampler"
require_relative "tracking/insertion_sampler"
require_relative "tracking/allocation_sampler"
require_relative "tracking/probe"
require_relative "tracking/suspect"
require_relative "tracking/tracker"
require_relative "server/deadlock"
require_relative "server/descriptor"
require_relative "server/session"
require_relative "server/listener"
require_relative "server/fork_hooks"
require_relative "server/agent"
