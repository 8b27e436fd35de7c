# frozen_string_literal: true

require "helper"
require "json"
require "zlib"

class TestRecording < AgentTest
  HELPERS = <<~RUBY
    def recorded(kind) Dir["\#{ENV["HEAPGRAPH_RECORD"]}/*-\#$$-*/timeline.jsonl"].sum { |file| File.read(file).scan(%("kind":"\#{kind}")).size } end
    def work_until; 6000.times { yield ? return : Array.new(500) { |n| "row \#{n}" }; sleep 0.01 }; abort "waited in vain" end
  RUBY

  def setup
    skip "only Linux tells a process its RSS" if internal(:Memory).status.empty?
    @root = Dir.mktmpdir("hg")
    @folder = File.join(@root, "recording")
  end

  def teardown
    FileUtils.remove_entry(@root) if @root
  end

  def record(code, success: true, **settings)
    ruby(HELPERS + code, success: success, env: { "HEAPGRAPH_RECORD" => @folder, "HEAPGRAPH_RECORD_EVERY" => "0.1s", **settings.transform_keys(&:to_s) })
  end

  def timelines
    Dir["#{@folder}/*/timeline.jsonl"].map { |file| File.readlines(file).map { |line| JSON.parse(line) } }.sort_by { |records| records[0]["time"] }
  end

  def test_every_way_out_but_a_kill_leaves_a_last_word
    output = record(<<~RUBY)
      [-> { exit! }, -> { exec "true" }, -> { Process.daemon(true, true); exit! }, -> { Process.kill(:TERM, $$); sleep },
       -> { (exec "/no/such/program" rescue Process.kill(:KILL, $$)) }, -> { Process.kill(:KILL, $$) }].each do |leave|
        Process.wait(fork { work_until { recorded("reading") > 0 }; leave.call })
      end
    RUBY
    endings = timelines.select { |records| records[0]["is_fork"] }.map { |records| records.filter_map { |record| record["ending"] }.last }
    assert_equal ["", (%w[exited] * 4) + ["running", nil]], [output, endings]
  end

  def test_a_program_that_runs_in_at_exit_is_recorded_until_it_is_killed
    File.write("#{@root}/server.rb", "at_exit { work_until { recorded('reading') > 3 }; Process.kill(:KILL, $$) }")
    ruby(HELPERS, options: ["-r#{@root}/server.rb"], success: false, env: { "HEAPGRAPH_RECORD" => @folder, "HEAPGRAPH_RECORD_EVERY" => "0.1s" })
    assert_equal [1, []], [timelines.size, timelines[0].filter_map { |record| record["ending"] }]
  end

  def test_the_last_word_is_written_beside_busy_threads_and_without_privileges
    record(<<~RUBY)
      work_until { recorded("reading") > 0 }
      Process::Sys.setuid(65_534) if Process.uid.zero?
      8.times { Thread.new { loop {} } }
    RUBY
    assert_equal(["exited"], timelines[0].filter_map { |record| record["ending"] }.last(1))
  end

  def test_a_fork_keeps_the_release_that_it_runs
    record(<<~RUBY, HEAPGRAPH_RELEASE: "v1")
      work_until { recorded("reading") > 0 }
      ENV["HEAPGRAPH_RELEASE"] = "v2"
      Process.wait(fork { work_until { recorded("reading") > 0 } })
    RUBY
    assert_equal(%w[v1 v1], timelines.map { |records| records[0]["release"] })
  end

  def test_a_fork_that_is_over_within_a_pace_leaves_nothing
    record("5.times { Process.wait(fork { exit! }) }; work_until { recorded('reading') > 0 }", HEAPGRAPH_RECORD_EVERY: "1h")
    assert_equal([false], timelines.map { |records| records[0]["is_fork"] })
  end

  def test_a_folder_or_a_setting_that_cannot_be_used_costs_one_warning
    File.write("#{@root}/file", "")
    {
      { HEAPGRAPH_RECORD: "#{@root}/no/volume" } => /No such file/, { HEAPGRAPH_RECORD: "#{@root}/file" } => /Not a directory/,
      { HEAPGRAPH_RECORD_EVERY: "often" } => /HEAPGRAPH_RECORD_EVERY is no time/, { HEAPGRAPH_RECORD_SIZE: "5" } => /under 1MB/
    }.each do |settings, cause|
      lines = record("puts 'ran'", **settings).lines.sort
      assert_equal [2, "ran\n"], [lines.size, lines.last], lines.join
      assert_match(/\Aheapgraph: cannot record into .*#{cause}/, lines.first)
    end
  end

  def test_a_folder_that_is_deleted_is_begun_again
    assert_equal "", record(<<~RUBY)
      work_until { recorded("reading") > 0 }
      File.rename(ENV["HEAPGRAPH_RECORD"], "\#{ENV["HEAPGRAPH_RECORD"]}.old")
      work_until { recorded("reading") > 0 }
    RUBY
    assert_equal(%w[start end], timelines.last.map { |record| record["kind"] } & %w[start end])
  end

  # The long values cross the pieces that the packer reads, with an escape at every place where one may end.
  SECRETS = <<~'RUBY'
    word = "hunter" + "2"
    KEPT = [word, word.to_sym, "#{word}.rb", "<internal:#{word} >", *%W[\\ " a"\\ \n].map { |escape| (escape + word) * 70_000 }]
    KEYS = { word => [], "#{word}x".to_sym => [], 4_111_111_111_111_111 => [] }
    Thread.current[word] = []
    $0 = "server --password=#{word}"
    work_until { Heapgraph.label(word) { recorded("dump") > 0 && recorded("activities") > 0 } }
  RUBY

  def written
    Dir["#{@folder}/*/*"].sort.map { |file| file.end_with?(".gz") ? Zlib.gunzip(File.binread(file)) : File.binread(file) }.map(&:b)
  end

  def test_it_holds_no_values
    record(SECRETS)
    assert_empty(written.flat_map { |text| text.scan(/.{0,60}(?:hunter2|4111111111111111)/n).first(1) })
    strings = written.first.lines.grep(/"type":"STRING"/n).map { |line| JSON.parse(line) }
    assert_equal(4, strings.count { |string| string["bytesize"].to_i > 500_000 && string["value"].match?(/\Aredacted_\h{16}\z/) })
    assert(strings.any? { |string| string["value"] == File.join(LIB, "heapgraph.rb") })
  end

  def test_it_holds_values_if_asked
    record(SECRETS, HEAPGRAPH_RECORD_VALUES: "1")
    assert(written.all? { |text| text.include?("hunter2") })
  end

  def test_watching_leaves_an_idle_process_little_to_collect
    assert_operator ruby(<<~RUBY).to_i, :<, 200
      GC.disable
      linux = Heapgraph.const_get(:Linux)
      before = GC.stat(:malloc_increase_bytes)
      1000.times { linux.sizes("/proc/self/status", "VmRSS:", "VmHWM:") }
      p((GC.stat(:malloc_increase_bytes) - before) / 1000)
    RUBY
  end

  def test_metrics_have_the_ledger_and_the_peaks
    samples = ruby(<<~'RUBY').lines.grep_v(/\A#/).to_h { |line| line.rpartition(" ").values_at(0, 2) }.transform_values(&:to_i)
      Heapgraph.metrics
      Heapgraph.label("secret") { rows = []; 100.times { rows << ("x" * 600_000); sleep 0.005 }; rows.each(&:clear) }
      600.times { sleep 0.05 unless Heapgraph.metrics.include?("peaks_total") }
      print Heapgraph.metrics
    RUBY
    assert_operator samples.select { |name, _| name.start_with?("heapgraph_largest_peak_bytes{name=\"label at -e:2\"") }.values.sum, :>, 24e6
    assert_operator samples.fetch('heapgraph_ledger_bytes{line="ruby slots"}'), :>, 100_000
    assert_empty samples.keys.grep(/secret/)
  end
end
