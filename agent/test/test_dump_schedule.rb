# frozen_string_literal: true

require "helper"

class TestDumpSchedule < AgentTest
  DAY = 86_400
  PACE = 10
  START_BYTES = 300e6

  def setup
    @real_clock = internal(:Clock).method(:now)
  end

  def teardown
    use_clock(@real_clock)
  end

  def use_clock(clock)
    internal(:Errors).without_warnings { internal(:Clock).define_singleton_method(:now, &clock) }
  end

  # The time and RSS of each dump of a process whose RSS the block gives, until it passes `death` or `seconds` are over.
  def dumps(seconds:, limit: 64e9, death: limit, dump_seconds: 10, work: 5000)
    now = 0
    use_clock(-> { now })
    schedule, taken = internal(:DumpSchedule).new(PACE), []
    while (now += now < 3600 ? PACE : 30 * PACE) < seconds && (rss = yield(now)) < death
      schedule.note(rss, (limit * 0.95) - rss, now * work)
      next unless schedule.due

      taken << [now, rss]
      now += dump_seconds
      schedule.taken(dump_seconds, is_written: true)
    end
    taken
  end

  def test_a_leak_has_three_dumps_with_room_however_long_it_takes
    [600, 3600, DAY, 7 * DAY].product([600e6, 1e9, 4e9]) do |seconds, limit|
      taken = dumps(seconds: 2 * seconds, limit: limit) { |now| START_BYTES + ((limit - START_BYTES) * now / seconds) }
      with_room = taken.select { |_, rss| rss + (0.6 * START_BYTES) < limit * 0.95 }
      assert_operator with_room.size, :>=, 3, "#{seconds} s to #{limit}: #{taken}"
      assert_operator taken.size, :<=, 25, "#{seconds} s to #{limit}"
      assert_operator with_room.last.last - START_BYTES, :>, 0.5 * ((limit * 0.95) - 16e6 - (1.6 * START_BYTES)), "#{seconds} s to #{limit}"
    end
  end

  def test_a_leak_has_three_dumps_before_a_worker_killer_that_nobody_stated
    [600, 7 * DAY].each do |seconds|
      assert_operator dumps(seconds: 2 * seconds, death: 2 * START_BYTES) { |now| START_BYTES * (1 + now.fdiv(seconds)) }.size, :>=, 3
    end
  end

  def test_a_healthy_process_comes_to_one_dump_a_day_and_a_peak_brings_none
    taken = dumps(seconds: 7 * DAY, limit: 2e9) { |now| now.between?(3000, 3015) || (now / 300 % 24 == 23) ? 2 * START_BYTES : START_BYTES }.map(&:first)
    assert_operator taken.count { |time| time < DAY }, :<=, 8
    assert_equal([1] * 4, taken.last(5).each_cons(2).map { |before, after| (after - before).fdiv(DAY).round(1) })
  end

  def test_an_idle_process_is_never_dumped
    assert_empty dumps(seconds: DAY, work: 1) { START_BYTES }
  end
end
