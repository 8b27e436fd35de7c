# frozen_string_literal: true

module Heapgraph
  # Samples the stacks that add to some growing containers, as a hunt does for its suspects, and records them.
  class LineSearch
    # In turns of a tenth of a pace, and of a second at most.
    TURNS_FOR_SAMPLES = 300
    MAX_TURNS = 3600
    # A container that no module or global leads to is held while it is watched, so it is let go as soon as it rests.
    RESTING_TURNS = 10
    ENOUGH_SAMPLES = 60
    MAX_STACKS = 5
    NEAREST_FRAMES = 8
    Watched = Struct.new(:key, :is_anchored, :last_size, :rested, :samples, :has_leads)

    def initialize(timeline, pace)
      @timeline = timeline
      @turn_seconds = [pace / 10.0, 1].min
      @tracker = Tracker.new
    end

    def run(addresses)
      watched = Work.apart(at_most: 1 << 60) { Census.containers_at(addresses).map { |container| watch(container) } }
      MAX_TURNS.times do |turn|
        sleep @turn_seconds
        Deadlock.step_aside
        sample = Work.apart { @tracker.sample }
        watched.reject! { |each| done?(each, sample, turn) }
        break if watched.empty?
      end
    ensure
      @tracker.stop
    end

    private

    def watch(container)
      key = format("0x%x", Core.address(container))
      hops = OwnerSearch.links_to(container)
      is_anchored = hops.any? && OwnerSearch.anchor?(hops.last.first)
      # The nearest name, and the one before it in case that is a wrapper's, as inside a Set.
      named = hops.reject { |links| links.first.name.empty? }.first(2).flatten(1).reject { |link| link.name.empty? }
      blocks, variables = named.partition { |link| Proc === link.owner }
      places = named.empty? ? running_places : blocks.map { |link| link.owner.source_location.first(2) }
      found = @tracker.follow(key, is_anchored ? locator(container, hops) : [container, []], places, variables.map(&:to_a))
      wrapper = hops.dig(0, 0)&.then { |link| link.owner if link.name.start_with?("@") && !OwnerSearch.anchor?(link) }
      @timeline.add("track", key: key, addresses: [container, *[wrapper].compact].map { |holder| Core.address(holder) },
                             is_probed: !found[:unwatched], removals: found[:removals].fetch(key, nil), evictions: found[:evictions].fetch(key, nil))
      Watched.new(key, is_anchored, nil, 0, 0, false)
    end

    # From the anchor down, so that a container which the application drops is not kept.
    def locator(container, hops)
      links = hops.map(&:first)
      targets = [container, *links[0...-1].map(&:owner)]
      [links.last.owner, links.zip(targets).reverse.map { |link, target| [link.name, Introspection.class_name(target)] }]
    end

    # A container without an owner is a local variable of a method that is running.
    def running_places
      frames = Threads.of_application.flat_map { |thread| thread.backtrace_locations.to_a.select { |frame| Frames.own?(frame.path) }.first(NEAREST_FRAMES) }
      frames.map { |frame| [frame.path, frame.lineno] }
    end

    def done?(watched, sample, turn)
      progress, size = sample[:samples][watched.key], sample[:sizes][watched.key]
      watched.rested = size == watched.last_size ? watched.rested + 1 : 0
      watched.last_size = size
      follow_leads(watched, progress[:leads]) if progress[:count].zero?
      has_enough = progress[:count] >= (turn < TURNS_FOR_SAMPLES ? ENOUGH_SAMPLES : 1)
      is_done = has_enough || !@tracker.probed?(watched.key) || (!watched.is_anchored && watched.rested >= RESTING_TURNS)
      record(watched, progress[:count]) if progress[:count] > (is_done ? 0 : 4 * watched.samples)
      @tracker.forget(watched.key) if is_done
      is_done
    end

    # The container has grown just after a watched method returned, so one of that method's callers added to it.
    def follow_leads(watched, leads)
      return if watched.has_leads || leads.empty?

      watched.has_leads = true
      places = leads.flat_map { |lead| lead.first(NEAREST_FRAMES) }.uniq.reject { |file, _| file.nil? || file.start_with?("<internal:") }
      Work.apart(at_most: 1 << 60) { @tracker.follow(watched.key, nil, places, []) }
    end

    def record(watched, samples)
      watched.samples = samples
      found = Work.apart(at_most: 100_000) { @tracker.additions(watched.key) }
      stacks = found[:stacks].first(MAX_STACKS).map { |stack| stack.merge(frames: Frames.shortened(stack[:frames])) }
      @timeline.add("stacks", key: watched.key, stacks: stacks, fed_by: found[:fed_by])
    end
  end
  private_constant :LineSearch
end
