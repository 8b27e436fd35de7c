"""`none` and exit 0 must be earned: faults of the input must not clear a process that leaks."""

import subprocess

import pytest

from support import outside
from support.heaps import Heap
from support.series import log_heap, new_base, series


def damaged(folder, harm, counts=(1000, 2000, 3000)):
    """`harm` changes the line of the holder in each dump."""
    base = new_base()
    for count in counts:
        heap, log = log_heap(base, count)
        file = heap.write(folder / f"{count}.json")
        lines = file.read_text().splitlines(keepends=True)
        file.write_text(
            "".join(harm(line) if line.startswith(f'{{"address":"{log}"') else line for line in lines)
        )
        yield file


def test_a_holder_that_a_log_has_split_gives_unknown_and_fails_the_check(cli, tmp_path):
    files = list(damaged(tmp_path, lambda line: f"{line[:16384]}\n{line[16384:]}"))
    result = cli("leaks", *files, "--check", status=1)
    assert "unknown" in result.stdout
    assert "has lost records" in result.stderr


def test_a_holder_whose_line_is_missing_gives_unknown(graph, tmp_path):
    report = graph.leaks(*damaged(tmp_path, lambda line: ""))
    assert report.verdict == "unknown"
    assert "no GC root" in report.reason


def test_a_leak_stands_in_spite_of_damage_elsewhere(cli, tmp_path):
    cli(
        "leaks",
        *damaged(tmp_path, lambda line: line + '{"address":"0x10","type":"STR\n'),
        "--check",
        status=3,
    )


def test_a_log_line_among_the_records_is_no_damage(graph, tmp_path):
    files = series(tmp_path, [100, 100, 100])
    for file in files:
        file.write_text("INFO dumping\n" + file.read_text())
    assert graph.leaks(*files).verdict == "none"


def test_the_numbers_in_names_do_not_overrule_the_given_order(graph, tmp_path):
    names = ["heap-11am", "heap-12pm", "heap-1pm"]
    report = graph.leaks(*series(tmp_path, [100, 200, 300], names))
    assert (report.verdict, report.dumps) == ("leak", names)


@pytest.mark.parametrize(
    "names", [("before", "during", "after"), ("heap-8", "heap-9", "heap-10"), ("c", "b", "a")]
)
def test_a_glob_does_not_clear_the_process(cli, tmp_path, names):
    files = sorted(map(str, series(tmp_path, [100, 200, 300], names)))
    for file in files:  # as after a copy, the files' times follow the glob
        subprocess.run(["touch", file], check=True)
    assert (
        f"in the order {', '.join(names)} they show a leak"
        in cli("leaks", *files, "--check", status=1).stderr
    )


def test_an_unproven_order_clears_a_process_that_leaks_in_none(graph, tmp_path):
    assert graph.leaks(*series(tmp_path, [100, 300, 300], ["x", "y", "z"])).verdict == "none"


def test_no_suspect_is_cut_off(cli, tmp_path):
    base, names = new_base(), [f"Log{first}{second}" for first in "ABCDEFG" for second in "ABCDEFGHIJ"]
    for count in (1, 2, 3):
        heap = Heap(base)
        logs = [heap.array([], length=30 * count) for _ in names]
        for name, log in zip(names, logs, strict=True):
            heap.module(name, log)
        for _ in range(30 * count):
            for log in logs:
                heap.refer(log, heap.instance("Entry", memsize=100))
        heap.write(tmp_path / f"{count}.json")
    files = sorted(tmp_path.glob("*.json"))
    fingerprints = [each["fingerprint"] for each in cli.json("leaks", *files)["suspects"]]
    assert len(fingerprints) == 70
    (tmp_path / "accepted").write_text("\n".join(fingerprints[:-1]))
    assert fingerprints[-1] in cli("leaks", *files, "--accept", tmp_path / "accepted", status=3).stderr


def test_each_process_gets_its_own_verdict(cli, tmp_path):
    healthy = series(tmp_path, [100, 100, 100], ["a1", "a2", "a3"])
    leaking = series(tmp_path, [200, 300, 400], ["b1", "b2", "b3"])
    answer = cli.json("leaks", *healthy, *leaking, "--check", status=3)
    assert [(each["leaks"]["verdict"], each["files"]) for each in answer["processes"]] == [
        ("leak", [*map(str, leaking)]),
        ("none", [*map(str, healthy)]),
    ]
    assert answer["suspects"][0]["counts"] == [200, 300, 400]


def test_one_dump_of_each_process_is_no_series(graph, tmp_path):
    report = graph.leaks(*(series(tmp_path, [count], [f"worker-{count}"])[0] for count in (100, 200, 300)))
    assert [each.leaks.verdict for each in report.processes] == ["unknown"] * 3
    assert "different processes" in report.warnings[0]


WORKERS = """
require "objspace"
ObjectSpace.trace_object_allocations_start if ARGV[1] == "traced"
KEPT = []
%w[a b].each do |worker|
  Process.wait(fork do
    own = Array.new(50) { |i| "setting #{i} of #{worker}" }
    KEPT.concat(Array.new(worker == "a" ? 0 : 2000) { |i| "table #{i}" })
    1.upto(3) do |round|
      300.times { |i| KEPT << "order #{round}-#{i}" } if worker == "a"
      own.concat(Array.new(12) { |i| "lazy #{i}" }) if round == 2
      GC.start
      File.write("#{ARGV[0]}/#{worker}#{round}.json", ObjectSpace.dump_all(output: :string))
    end
  end)
end
"""


@pytest.mark.parametrize(("mode", "is_interleaved"), [("untraced", False), ("traced", True)])
def test_forked_workers_without_sidecars_are_told_apart(graph, tmp_path, mode, is_interleaved):
    subprocess.run([outside.ruby(), "--disable-gems", "-e", WORKERS, tmp_path, mode], check=True)
    report = graph.leaks(
        *sorted(tmp_path.iterdir(), key=lambda file: file.stem[:: -1 if is_interleaved else 1])
    )
    found = [(each.leaks.verdict, [file[-7:-5] for file in each.files]) for each in report.processes]
    assert found == [("leak", ["a1", "a2", "a3"]), ("none", ["b1", "b2", "b3"])]


COMPACTING = """
require "objspace"
ObjectSpace.trace_object_allocations_start if ARGV[1] == "traced"
Order = Struct.new(:text)
KEPT = Array.new(3000) { |i| Order.new("old #{i}") }
1.upto(3) do |round|
  100.times { |i| KEPT << Order.new("order #{round}-#{i}") }
  GC.verify_compaction_references(expand_heap: true, toward: :empty)
  File.write("#{ARGV[0]}/#{round}.json", ObjectSpace.dump_all(output: :string))
end
"""


@pytest.mark.extended
@pytest.mark.parametrize("mode", ["untraced", "traced"])
def test_objects_that_a_compaction_moved_are_no_turnover(graph, tmp_path, mode):
    subprocess.run([outside.ruby("3.4"), "--disable-gems", "-e", COMPACTING, tmp_path, mode], check=True)
    report = graph.leaks(*sorted(tmp_path.iterdir()))
    assert (report.verdict, report.suspects[0].counts) == ("leak", [3100, 3200, 3300])
    assert (report.suspects[0].evidence.still_held, report.warnings) == (3100, [])
