# frozen_string_literal: true

module Heapgraph
  # Tells which threads have touched new memory. RSS is the whole process's, but Linux counts page faults for each thread.
  class FaultMeter
    # Between rises a look only learns each thread's usual rate, as from memory that it maps again and again.
    MEMORY_OF_RATE = 0.5

    def initialize
      @counts = {}.compare_by_identity
      @rates = Hash.new(0).compare_by_identity
      @looked_at = Clock.now
    end

    attr_reader :looked_at

    def learn
      rates = Hash.new(0).compare_by_identity
      seconds = Clock.now - @looked_at
      look.each { |thread, faults| rates[thread] = (@rates[thread] * MEMORY_OF_RATE) + (faults / seconds * (1 - MEMORY_OF_RATE)) }
      @rates = rates
    end

    # Divides `bytes` among the threads, by their faults beyond the usual. Largest share first.
    def divide(bytes)
      seconds = Clock.now - @looked_at
      faults = look
      unusual = faults.map { |thread, count| [thread, count - (@rates[thread] * seconds)] }.select { |_, count| count.positive? }
      unusual = faults.select { |_, count| count.positive? } if unusual.empty?
      total = unusual.sum(&:last)
      unusual.map { |thread, count| [thread, (bytes * count / total).to_i] }.sort_by { |_, share| -share }
    end

    private

    # Each thread's faults since the last look. Where Ruby does not tell a thread's id, running counts as one fault.
    def look
      before, @counts = @counts, {}.compare_by_identity
      @looked_at = Clock.now
      Threads.of_application.map do |thread|
        count = Threads.id_of(thread)&.then { |id| Linux.faults(id) }
        next [thread, thread.status == "run" ? 1 : 0] unless count

        @counts[thread] = count
        [thread, count - before.fetch(thread, 0)]
      end
    end
  end
  private_constant :FaultMeter
end
