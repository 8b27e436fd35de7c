# frozen_string_literal: true

module Heapgraph
  # Stands in for the application's SIGCHLD handler while a forked copy lives. It swallows the one signal
  # that the copy's end sends, passes on all others, and then puts the handler back.
  class ChildSignal
    TRAP = Signal.method(:trap)
    NO_HANDLER = [nil, "", "DEFAULT", "SYSTEM_DEFAULT", "IGNORE"].freeze

    class << self
      # Ruby tells a signal's handler only in exchange for another.
      def expect(copy)
        return unless goes_to_ruby?

        filter = new(copy)
        filter.stand_in_for(TRAP.call("CHLD", filter))
      end

      private

      # `trap` cannot put back a handler that a C library has installed, and must not lift an order to ignore.
      def goes_to_ruby?
        handler = Linux.signal_handler("CHLD") or return true
        handler > 1 && %w[TERM INT HUP QUIT ALRM USR1 USR2].any? { |name| Linux.signal_handler(name) == handler }
      end
    end

    def initialize(copy)
      @pid = Process.pid
      @copies = [copy]
      @handler = nil
      @early_signals = 0
    end

    def stand_in_for(handler)
      if ChildSignal === handler
        @copies |= handler.copies.slice!(0..)
        handler = handler.handler
      end
      NO_HANDLER.include?(handler) ? TRAP.call("CHLD", handler) : @handler = handler
      @early_signals.times { Process.kill(:CHLD, @pid) }
    end

    def call(number)
      return @early_signals += 1 unless @handler

      @copies.clear if Process.pid != @pid
      is_ours = Errors.suppress { swallow }
      step_down if @copies.empty?
      forward(number) unless is_ours
    end

    protected

    attr_reader :copies, :handler

    private

    # Signals that arrive together count as one. So while a child of the application's waits to be reaped, it is theirs.
    def swallow
      ended = @copies.find { |copy| Children.ended?(copy) } or return
      @copies.delete(ended) if Children.others.to_a.none? { |child| Linux.stat(child)&.first == "Z" }
    end

    # The application may have set another handler meanwhile, which then stays.
    def step_down
      current = TRAP.call("CHLD", @handler)
      TRAP.call("CHLD", current) unless current.equal?(self)
    end

    def forward(number)
      case @handler
      when "EXIT" then exit
      when String then TOPLEVEL_BINDING.eval(@handler)
      else @handler.call(number)
      end
    end
  end
  private_constant :ChildSignal
end
