# frozen_string_literal: true

module Heapgraph
  # Samples the stacks that add to a suspect's holders. It measures them at each call, line and return in a few
  # methods. If they have grown since the previous event, the line that has just run added to them.
  class InsertionSampler < Sampler
    ENOUGH_LEADS = 3

    def initialize(size_probe)
      super()
      @size_probe = size_probe
      @leads = [] # stacks after which a holder grew in code that is not watched
      @lines = [] # the current line of each watched frame
      @pending = [] # whether a holder has grown during that line
      @thread = @size = @last_exit = nil
    end

    def notice(trace)
      return @thread = nil if @allowed.zero?

      switch_to(Thread.current) unless @thread.equal?(Thread.current)
      before, @size = @size, @size_probe.size
      grown(@size > before) if before
      case trace.event
      when :call, :b_call then enter(trace.lineno)
      when :line
        leave
        enter(trace.lineno)
      else
        leave
        look_for_lead if @lines.empty?
      end
    end

    def progress
      super.merge(leads: @leads)
    end

    private

    # Starts afresh, so that growth from another thread is not blamed on this thread's line.
    def switch_to(thread)
      @thread = thread
      @size = @last_exit = nil
      @lines.clear
      @pending.clear
    end

    def grown(has_grown)
      if has_grown && @lines.empty?
        @leads << @last_exit.map { |frame| [frame.path, frame.lineno] } if @last_exit
      elsif has_grown
        @pending[-1] = true
      end
      @last_exit = nil
    end

    def enter(line)
      @lines << line
      @pending << false
    end

    def leave
      line = @lines.pop
      record(line, @size_probe.newest) if @pending.pop && !enough?
    end

    def look_for_lead
      @last_exit = stack if @samples.empty? && @leads.size < ENOUGH_LEADS && @allowed > PER_TICK / 2
    end

    def still_held(members)
      members.empty? ? {} : @size_probe.still_held(members)
    end
  end
  private_constant :InsertionSampler
end
