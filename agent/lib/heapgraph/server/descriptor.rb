# frozen_string_literal: true

module Heapgraph
  # One of the agent's sockets or locks. A daemon closes every descriptor by number and then opens its own, so the
  # number may come to mean a file of the application's. That file is never read, written or closed.
  class Descriptor
    CHECK_SECONDS = 2

    def initialize(io)
      @io = io
      @number = io.fileno
      @identity = identity
      io.autoclose = false
    end

    def ours?
      !@io.closed? && identity == @identity
    end

    def io
      raise IOError, "the application closed the agent's socket" unless ours?

      @io
    end

    # A waiting thread is not woken when its descriptor is closed by number, so this checks that it is still ours.
    def readable?
      Deadlock.step_aside
      IO.select([io], nil, nil, CHECK_SECONDS) && io
    end

    def close
      Errors.suppress { IO.for_fd(@number).close } if identity == @identity
    end

    private

    def identity
      stat = Errors.suppress { IO.for_fd(@number, autoclose: false).stat }
      stat && [stat.dev, stat.ino]
    end
  end
  private_constant :Descriptor
end
