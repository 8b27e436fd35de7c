# frozen_string_literal: true

# What `--attach` has a process run, on a thread of its own. heapgraph appends the call, with its own
# HEAPGRAPH_SOCKETS and the agent's source. The first word of the value says what happened.
lambda do |sockets, source|
  # A thread inherits deferred interrupts, and an unkillable thread keeps the process from exiting.
  Thread.handle_interrupt(Object => :immediate) do
    chosen = ENV["HEAPGRAPH_SOCKETS"].to_s
    next "sockets #{chosen}" if chosen.b != sockets
    next "deaf" if ENV["HEAPGRAPH_LISTEN"] == "0"
    next "read-only" if chosen.empty? && %w[/tmp /dev/shm].none? { |folder| File.writable?(folder) }

    Thread.current.name = "heapgraph"
    RubyVM::InstructionSequence.compile(source, "(heapgraph)").eval unless defined?(Heapgraph::Agent)
    Heapgraph::Agent.start
    Heapgraph::Agent.forked # a fork in C has its parent's agent, and no socket yet
    "started"
  end
rescue StandardError, ScriptError, NoMemoryError => e
  "error #{e.class}: #{e.message.lines.first&.chomp}"
end
