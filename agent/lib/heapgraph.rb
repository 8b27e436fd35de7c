# frozen_string_literal: true

# heapgraph's agent, for CRuby 2.7 and later. Requiring it lets the `heapgraph` command reach the process,
# and provides Heapgraph.dump, Heapgraph.label and Heapgraph.metrics.
#
#   HEAPGRAPH_RECORD=DIR   record into it, for as long as the process lives. docs/killed.md has its settings
#   HEAPGRAPH_LIMIT=SIZE   the memory limit, where no cgroup shows it
#   HEAPGRAPH_TRACE=1      trace all allocations, from the start
#   HEAPGRAPH_PEAKS=1      watch for peaks from the start, as `heapgraph hunt -- COMMAND` has it
#   HEAPGRAPH_LISTEN=0     open no socket, and start no thread unless it records
#   HEAPGRAPH_SOCKETS=DIR  where the socket goes, instead of /tmp/heapgraph-UID
#   HEAPGRAPH_DEBUG=1      print the errors that the agent keeps from the application

# RUBYOPT reaches every Ruby that the program starts, whatever its kind.
return if RUBY_ENGINE != "ruby" || (RUBY_VERSION.split(".").map(&:to_i) <=> [2, 7]) < 0

require_relative "heapgraph/base"

# Under this name the single file was sent through rbtrace, to serve one connection.
Heapgraph::Agent.start unless __FILE__ == "(heapgraph)"
