# frozen_string_literal: true

require "helper"

class TestDiskBudget < AgentTest
  Settings = Struct.new(:folder, :pace, :max_bytes)
  EXITED = %({"kind":"end","time":1,"ending":"exited"}\n)
  DUMP_BYTES = 1_000_000

  def setup
    @root = Dir.mktmpdir("hg")
    @lock = nil
  end

  def teardown
    @lock&.release
    FileUtils.remove_entry(@root)
  end

  def process(day, dumps, ending = "")
    Dir.mkdir(folder = "#{@root}/2026010#{day}T000000Z-web-1-1-0000000#{day}")
    File.write("#{folder}/timeline.jsonl", ending)
    File.utime(hour_ago = Time.now - 3600 + day, hour_ago, "#{folder}/timeline.jsonl")
    (1..dumps).each do |number|
      File.write("#{folder}/#{number}.json.gz", "x" * DUMP_BYTES)
      File.utime(number**2, number**2, "#{folder}/#{number}.json.gz")
    end
    folder
  end

  def own(dumps)
    process(9, dumps).tap { |folder| (@lock = internal(:Lock).new("#{folder}/.lock")).take }
  end

  # In a budget that leaves room for `dumps` of them.
  def make_room(folder, dumps)
    internal(:DiskBudget).new(Settings.new(@root, 10, ((dumps + 0.7) * DUMP_BYTES * 8 / 7).to_i)).make_room_for_dump(DUMP_BYTES, folder)
  end

  def dumps_in(folder)
    Dir.glob("*.json.gz", base: folder).map(&:to_i).sort
  end

  def test_the_middle_goes_before_the_ends_and_those_that_exited_before_those_that_died
    killed, exited, running = process(1, 5), process(2, 3, EXITED), own(3)
    make_room(running, 11)
    assert_equal [[1, 3, 4, 5], [1, 2, 3]], [dumps_in(killed), dumps_in(exited)]
    make_room(running, 7)
    assert_equal [[1, 4, 5], [], [1, 2, 3]], [dumps_in(killed), dumps_in(exited), dumps_in(running)]
  end

  def test_the_latest_death_keeps_its_dumps_and_a_dump_that_cannot_fit_deletes_nothing
    earlier, latest, running = process(1, 3), process(2, 3), own(0)
    assert_raises(Heapgraph::Declined) { make_room(running, 3) }
    assert_equal [1, 2, 3], dumps_in(earlier)
    make_room(running, 4)
    assert_equal [[], [1, 2, 3]], [dumps_in(earlier), dumps_in(latest)]
  end

  def test_no_death_is_forgotten_for_one_more_dump
    killed = (1..5).map { |day| process(day, 0, "x" * 60_000) }
    running = own(2)
    assert_raises(Heapgraph::Declined) { make_room(running, 2.6) }
    assert_equal(killed, killed.select { |folder| File.exist?("#{folder}/timeline.jsonl") })
  end

  def test_only_its_own_files_are_deleted
    exited, running = process(1, 3, EXITED), own(0)
    foreign = ["#{@root}/1.json.gz", "#{exited}/1.json", "#{exited}/notes.txt", "#{exited}.copy/1.json.gz", "#{@root}/other/2.json.gz"]
    foreign.each { |path| FileUtils.mkdir_p(File.dirname(path)) && File.write(path, "x" * DUMP_BYTES) }
    File.write("#{@root}/other/timeline.jsonl", EXITED)
    File.symlink("#{@root}/other", "#{@root}/20250101T000000Z-web-1-1-00000000")
    make_room(running, 1)
    assert_equal [[], foreign], [dumps_in(exited), foreign.select { |path| File.exist?(path) }]
  end

  def test_a_month_of_readings_keeps_its_ends_and_an_even_middle
    reading = ->(time) { %({"kind":"reading","time":#{time},"work":#{time},"rss_bytes":300000000,"peak_rss_bytes":300000000}\n) }
    text = (0...30).inject(%({"kind":"start","time":0}\n).b) do |so_far, day|
      internal(:Thinning).new(so_far + (0...1440).map { |minute| reading[(day * 86_400) + (minute * 60)] }.join + '{"kind":"cut').within(100_000)
    end
    times = text.lines.drop(1).map { |line| line[/\d+/].to_i }
    assert_equal [0, 60, (30 * 86_400) - 60], times.values_at(0, 1, -1)
    assert_operator times.size, :<=, 230
    assert_operator times.each_cons(2).map { |before, after| after - before }.max, :<, 86_400 / 3
  end
end
