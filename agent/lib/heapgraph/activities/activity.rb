# frozen_string_literal: true

module Heapgraph
  # Names the work in the block, for peaks and leaks that it causes. Returns the block's value.
  # Requests and jobs of Rails, Rack, Sidekiq, Active Job and Rake have their names without this.
  def self.label(name, &work)
    # The text may hold data, so its place goes before it, to stand for it under redaction.
    place = caller_locations(1, 1)&.first
    Activity.run("label at #{File.basename(place&.path.to_s).b}:#{place&.lineno}\t#{name.to_s.b}", &work)
  end

  # One run of a request, a job or a task.
  class Activity
    KEY = :__heapgraph_activity__
    LONGEST_NAME = 200
    @innermost = {}.compare_by_identity # by thread, for fibers that a request starts itself

    class << self
      # `name` is text, or an object whose `call` gives it, since a request has no name until it has been routed.
      def run(name)
        return yield unless Ractors.main?

        activity = nil
        begin
          undisturbed { activity = new(name) }
          yield
        ensure
          undisturbed { activity&.finish }
        end
      end

      # An application that another one mounts is part of the same request.
      def run_request(env, &work)
        Thread.current[KEY] || !(Hash === env) ? yield : run(RequestName.new(env), &work)
      end

      # Interrupts wait, so that a Timeout that was meant for the application is not swallowed here.
      def undisturbed(&work)
        Thread.handle_interrupt(Linux::UNINTERRUPTED) { Errors.suppress(&work) }
      end

      attr_reader :innermost

      # Where several fibers of a thread serve requests, one that has no activity of its own may belong to any.
      def of(thread)
        thread[KEY] || @innermost[thread]&.then { |activity| activity unless activity.has_neighbours }
      end
    end

    attr_reader :has_neighbours

    def initialize(name)
      @name = name
      @thread = Thread.current
      @outer = @thread[KEY]
      @before = Activity.innermost[@thread]
      @has_neighbours = !@before.equal?(@outer) || @outer&.has_neighbours
      @is_running = true
      @usage = ActivityTotals.start
      Activity.innermost[@thread] = @thread[KEY] = self
    end

    def running?
      @is_running
    end

    # Never a URL or an argument, which could hold a secret. nil if there is none.
    def name
      text = @name
      text = Errors.suppress { text.call } unless text.nil? || String === text
      text&.byteslice(0, LONGEST_NAME)
    end

    def finish
      @is_running = false
      @thread[KEY] = @outer
      @before&.running? ? Activity.innermost[@thread] = @before : Activity.innermost.delete(@thread)
      @name = (name if @usage || Tracker.active?) # which also lets go of the request
      @thread = @outer = @before = nil
      ActivityTotals.add(@name, @usage) if @usage
    end
  end
  private_constant :Activity
end
