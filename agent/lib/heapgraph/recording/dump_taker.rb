# frozen_string_literal: true

module Heapgraph
  # Takes the dumps of a recorded process. Of all that share the folder, one dumps at a time, and a few stand for the rest.
  class DumpTaker
    # How many processes of one program are dumped: whether they grow or not, and only because their RSS does.
    # Containers grow alike in all workers, and more dumps of that would only take turns from the first series.
    PLACES = { routine: 1, growth: 2 }.freeze

    def initialize(settings, role)
      Snapshot.destination = @files = DumpFiles.new(settings)
      path = ->(name) { File.join(settings.folder, ".#{name}.#{Process.euid}.lock") }
      @turn = Lock.new(path["dump"])
      @places = PLACES.to_h { |reason, count| [reason, Lock.new(*Array.new(count) { |at| path["#{role}.#{reason}#{at}"] })] }
      @place = @timeline = @folder = nil
      @counts = Hash.new(0)
      @peak_stems = {}
    end

    def begin(folder, timeline)
      @folder = folder
      @timeline = timeline
    end

    # Whether this process is one of the few, or has just become one. One that has stopped growing makes way, once it has a series.
    def stands_for_others?(reason)
      if reason == :routine && @place == @places[:growth] && @counts[""] >= DiskBudget::DUMPS_FOR_A_VERDICT
        @place.release
        @place = nil
      end
      return @place.take if @place

      @place = @places.values_at(:routine, reason).compact.find(&:take)
    end

    # Yields if no other process is dumping.
    def in_turn
      yield if @turn.take
    ensure
      @turn.release
    end

    def dump(at_exit:)
      stem, time, work = next_stem(""), Clock.epoch, Work.allocated_objects
      (dump = Dump.new(nil, nil, destination: @files, stem: "#{@folder}/#{stem}")).take(gc: true, fork: true)
      @timeline.add("dump", time: time, work: work, file: "#{stem}.json.gz", dump_time: dump.time, at_exit: (true if at_exit))
    end

    # A later dump of the same rise replaces the earlier, as it is nearer to the top.
    def dump_peak(rise)
      snapshot = rise.snapshot
      stem = next_stem("peak-")
      facts = snapshot.write_to_destination("#{@folder}/#{stem}")
      @timeline.add("peak dump", rise: rise.id, file: "#{stem}.json.gz", dump_time: snapshot.time, **facts)
      %w[gz names].each { |suffix| Errors.suppress { File.unlink("#{@folder}/#{@peak_stems[rise.id]}.json.#{suffix}") } } if @peak_stems[rise.id]
      @peak_stems = { rise.id => stem }
    end

    def release
      [@turn, *@places.values].each(&:release)
    end

    private

    def next_stem(prefix)
      "#{prefix}#{@counts[prefix] += 1}"
    end
  end
  private_constant :DumpTaker
end
