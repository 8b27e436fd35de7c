# frozen_string_literal: true

module Heapgraph
  # Stands in for the application's SIGCHLD handler while a forked copy lives. It swallows the one signal
  # that the copy's end sends, passes on all others, and then puts the handler back.
  class ChildSignal
    TRAP = Signal.method(:trap)
    NO_HANDLER = [nil, "", "DEFAULT", "SYSTEM_DEFAULT", "IGNORE"].freeze

    # Ruby tells a signal's handler only in exchange for another. That would undo an order to ignore the signal, or a handler
    # in C. So a copy makes the exchange and reports, and this is its latest answer. Until then a handler is assumed.
    @is_handled = true
    @traps = 0

    class << self
      attr_reader :is_handled, :traps

      # A copy's answer is outdated if the application has called `trap` since the fork, when `traps` was read.
      def report(was_handled:, traps:)
        @is_handled = was_handled if traps == @traps
      end

      # The application has just called `trap`. Its handler must not hear of the copies that live already.
      def trapped(signal, copies)
        return unless [Signal.list["CHLD"].to_s, "CHLD", "CLD"].include?(signal.to_s.delete_prefix("SIG"))

        @traps += 1
        @is_handled = true
        copies.each { |copy| expect(copy) }
      end

      # For a copy, where no handler of the application's may run.
      def reset
        @is_handled = !NO_HANDLER.include?(TRAP.call("CHLD", "DEFAULT"))
      end

      def expect(copy)
        return unless @is_handled

        filter = new(copy)
        filter.stand_in_for(TRAP.call("CHLD", filter))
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
