"""The ledger in `memory`, `leaks`, `watch` and the report."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

import heapgraph
from heapgraph.cli.render.report.html import as_html
from support import outside
from support.live import until
from support.memory import PROGRAMS, dumps_of, lines_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return dumps_of("native", tmp_path_factory.mktemp("native"), HEAPGRAPH_TRACE="1")


@contextmanager
def running(script):
    command = [outside.ruby(), "-r", heapgraph.agent_path(), "-e", f"$stdout.sync = true; {script}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.stdin.close()


def test_a_native_leak_fails_the_check(cli, native):
    leaks = json.loads(cli("leaks", *native, "--check", "--format", "json", status=3).stdout)
    (suspect,) = leaks["suspects"]
    assert (leaks["verdict"], leaks["memory"]["cause"]) == ("leak", "native")
    assert [(holder["kind"], holder["address"]) for holder in suspect["holders"]] == [("native", None)]
    assert leaks["memory"]["ledger"] == cli.json("memory", *native)["ledger"]
    shown = " ".join(cli("leaks", *native).stdout.split())
    gain = re.search(r"LEAK \(native memory\) grows, \+([\d.]+) MB per interval", shown)[1]
    assert float(gain) == pytest.approx(10, rel=0.05)
    assert "hunt --native" in shown
    assert cli("leaks", *native, "--allow-growth", "20MB").stderr.count("The check passes") == 1
    assert "(native memory)" in cli("leaks", *native, "--format", "dot").stdout


def test_two_dumps_cannot_clear_native_growth(graph, native):
    assert graph.leaks(native[0], native[2]).verdict == "unknown"


def test_the_figures_are_in_the_graph(graph, native):
    rows = graph.query("process-memory", *native)
    assert [row["rss_bytes"] for row in rows] == graph.memory(*native).rss_bytes
    assert rows[2]["malloc_used_bytes"] - rows[0]["malloc_used_bytes"] == pytest.approx(20e6, rel=0.1)


def test_the_report_has_a_stacked_bar_for_each_dump(graph, cli, native):
    report = graph.report(*native)
    page = as_html(report)
    assert page.count('class="stack"') == 3
    assert page.count('title="native: ') == 3
    assert "| native |" in cli("report", *native, "--format", "markdown").stdout


def test_a_redacted_copy_keeps_the_figures(graph, native, tmp_path):
    copies = [each.file for each in heapgraph.redact(native, tmp_path)]
    assert graph.memory(*copies).rss_bytes == graph.memory(*native).rss_bytes


def test_bloat_is_no_leak_and_names_the_site_that_pins_the_pages(graph, tmp_path):
    leaks = graph.leaks(*dumps_of("burst", tmp_path, HEAPGRAPH_TRACE="1"))
    lines = (PROGRAMS / "causes.rb").read_text().splitlines()
    number = next(number for number, text in enumerate(lines, 1) if "# the burst" in text)
    worst = leaks.memory.pinned_by[0]
    assert (leaks.verdict, leaks.memory.cause) == ("none", "empty slots")
    assert worst.site.endswith(f"causes.rb:{number}")
    assert (worst.objects, worst.bytes) == pytest.approx((6000, 48e6), rel=0.1)


def test_a_leak_of_ruby_objects_says_how_much_it_explains(graph, tmp_path):
    leaks = graph.leaks(*dumps_of("strings", tmp_path))
    assert [suspect.class_name for suspect in leaks.suspects] == ["String"]
    assert leaks.memory.cause == "ruby objects"
    assert "% of the process's growth" in leaks.memory.findings[0].summary


def test_plain_dumps_say_that_rss_was_not_seen(cli, examples):
    assert cli.json("leaks", *examples)["memory"] is None
    for command in (["leaks"], ["report", "--format", "markdown"], ["report", "--format", "html"]):
        assert "RSS was not seen" in cli(*command, *examples).stdout
    assert "heapgraph capture" in cli("memory", *examples, status=1).stderr


def test_the_tracers_table_is_not_the_applications(graph, examples):
    dump = graph.dump(examples[2])
    assert dump.summary().tracer_table_bytes > 500_000
    assert [row["bytes"] for row in dump.top("class", 1000) if row["class"] == "(allocation tracer)"] == [40]


def test_a_running_process_needs_no_server_and_is_left_as_it_was(cli, tmp_path, monkeypatch):
    script = """
        state = -> { [$LOADED_FEATURES.size, $LOAD_PATH.size, Object.constants.size, Thread.list.size, GC.enable] }
        before = state.call
        work = -> { Array.new(4000) { "x" * 5000 }.each_slice(200) { (@kept ||= []) << _1[0] } }
        Array.new(4) { Thread.new { work.call } }.each(&:join)
        GC.start
        puts $$
        gets
        p state.call == before, defined?(Fiddle), Process.waitall
    """
    monkeypatch.setenv("HEAPGRAPH_HOME", str(tmp_path / "home"))
    with running(script) as (process, pid):
        memory = cli.json("memory", pid)
        merged = cli.json("memory", pid, "--in-process")
        sample = json.loads(
            cli("watch", pid, "--count", 1, "--no-classes", "--ledger", "--format", "json").stdout
        )
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.read().split() == ["true", "nil", "[]"]
    lines = {each["line"]: each["bytes"][0] for each in memory["ledger"]}
    assert (memory["cause"], sum(lines.values())) == ("fragmentation", memory["rss_bytes"][0])
    assert "ruby contents + native" in lines
    assert sample["ledger"]["free inside malloc"] == pytest.approx(lines["free inside malloc"], rel=0.1)
    assert any("native + free inside malloc" in each["line"] for each in merged["ledger"])
    assert any("share a line" in note for note in merged["notes"])
    assert not (tmp_path / "home").exists()


def test_a_forked_worker_shows_its_private_memory():
    with running('KEPT = "x" * 80_000_000; fork { puts $$; gets }; Process.wait') as (_, pid):
        until(lambda: pid in [each.pid for each in heapgraph.live_processes()])
        with heapgraph.attach(pid) as process:
            memory = heapgraph.process_memory(process)
    assert memory.rss_bytes[0] - memory.private_bytes[0] > 80_000_000


def test_without_proc_the_lines_are_merged():
    script = """
        File.singleton_class.prepend(Module.new do
          define_method(:binread) { |path, *all| path.start_with?("/proc") ? raise(Errno::ENOENT) : super(path, *all) }
        end)
        Heapgraph.const_get(:Linux).module_eval { remove_const(:SYSTEM_CALLS); const_set(:SYSTEM_CALLS, nil) }
        puts $$; gets
    """
    with running(script) as (_, pid), heapgraph.attach(pid) as process:
        memory = heapgraph.process_memory(process)
        assert memory.rss_bytes[0] == pytest.approx(process.stats().rss_bytes, rel=0.1)
    *known, rest = lines_of(memory)
    assert known == ["ruby slots", "empty slots"]
    assert {"native", "stacks", "programs and files", "unexplained"} < set(rest.split(" + "))
    assert memory.private_bytes is None
