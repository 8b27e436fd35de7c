"""Peaks in real processes."""

import json
import subprocess
import threading
from pathlib import Path

import pytest

import heapgraph
from support import outside
from support.live import until
from support.redmine import redmine

PROGRAMS = Path(__file__).parent / "programs"
exhaustive = [pytest.mark.extended, pytest.mark.exhaustive]


def hunted(graph, folder, *command, seconds=60):
    with heapgraph.Program([*map(str, command)], trace=False, peaks=True) as program:
        return heapgraph.hunt(graph, program, seconds=seconds, to=folder)


@pytest.fixture(scope="module")
def export(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    command = [outside.ruby(), PROGRAMS / "labelled.rb", folder]
    result = cli.process(
        "hunt", "--dumps", folder, "--max-rss", "80MB", "--format", "json", "--", *command, status=3
    )
    assert "RSS reached" in result.stderr
    return folder, json.loads(result.stdout)


def test_among_busy_threads_the_guilty_work_its_line_and_its_holder_are_named(export):
    [peak] = export[1]["peaks"]
    assert (peak["name"], peak["kind"], peak["classes"][0]["class"]) == ("export", "live", "String")
    assert peak["app_line"].endswith("labelled.rb:5") and 60e6 < peak["rise_bytes"] < 130e6
    assert "(local of export, in the thread of labelled.rb:14)" in peak["holder"]
    assert [each["name"] for each in export[1]["activities"]] == ["export", "browse"]


def test_later_commands_tell_the_same_peak(cli, export, tmp_path):
    folder, report = export
    assert cli.json("leaks", folder)["peaks"] == report["peaks"]
    assert cli("leaks", folder).stdout.startswith("PEAK  +")
    [dump] = report["processes"][0]["peak_files"]
    assert cli.json("query", "rises", dump)[0]["name"] == "export"
    assert cli.json("query", "activities", dump)[0]["raised_bytes"] > 50e6
    assert "labelled.rb:6" in cli.json("query", "rise-stacks", dump)[0]["frames"][0]
    assert cli.json("query", "live-and-dead", dump)[0]["live_bytes"] > 20e6
    assert cli("flamegraph", dump, "--of", "peak").stdout.startswith("export;")
    for name in ("report.html", "report.md"):
        cli("report", folder, "-o", tmp_path / name)
        text = (tmp_path / name).read_text()
        assert "A peak of" in text and "local of export" in text and "browse" in text
    assert 'class="mark"' in (tmp_path / "report.html").read_text()


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_work_that_feeds_a_leak_is_named_though_all_work_passes_its_line(graph, cli, tmp_path):
    code = """
    module Jobs; OPEN = {}; end
    def run(name, id)
      Heapgraph.label(name) do
        Jobs::OPEN[id] = "x" * 300
        Jobs::OPEN.delete(id) unless name == "invoice"
      end
    end
    (0..).each { |n| run(n % 3 == 0 ? "invoice" : "mail", n); Array.new(100) { +"garbage" }; sleep 0.002 }
    """
    with heapgraph.Program([outside.ruby(), "-e", code], trace=False) as program:
        report = heapgraph.hunt(graph, program, every=2, seconds=60, to=tmp_path)
    assert [(each.name, each.share) for each in report.suspects[0].fed_by] == [("invoice", 1)]
    assert cli.json("query", "fed-by", report.processes[0].files[-1])[0]["name"] == "invoice"
    assert report.peaks == []


@pytest.mark.parametrize(
    ("name", "kind", "lines"),
    [
        pytest.param(*case, marks=exhaustive)
        for case in [
            ("batch", "live", [4]),
            ("runaway", "live", [7]),
            ("ledger_mail", "live", [7, 11]),
            ("checksums", "garbage", [9]),
            ("scratch_tables", "native", [10, 11]),
        ]
    ],
)
def test_each_kind_of_peak(graph, tmp_path, monkeypatch, name, kind, lines):
    monkeypatch.setenv("QUIET", "5")
    report = hunted(graph, tmp_path, outside.ruby(), PROGRAMS / f"{name}.rb")
    peak = report.peaks[0]
    assert (peak.kind, peak.is_fatal, report.verdict == "leak") == (kind, name == "runaway", False)
    assert peak.app_line in [f"{PROGRAMS / name}.rb:{line}" for line in lines]
    assert not report.memory or report.memory.cause != "fragmentation"


@pytest.mark.parametrize(
    "name", [pytest.param(each, marks=exhaustive) for each in ("ledger_mail", "checksums", "scratch_tables")]
)
def test_the_fixed_programs_have_no_peak(graph, tmp_path, monkeypatch, name):
    monkeypatch.setenv("FIXED", "1")
    assert hunted(graph, tmp_path, outside.ruby(), PROGRAMS / f"{name}.rb", seconds=30).peaks == []


@pytest.mark.extended
@pytest.mark.exhaustive
def test_sidekiq_names_the_job_of_a_leak_and_that_of_a_peak(graph, tmp_path, monkeypatch):
    socket = tmp_path / "redis"
    monkeypatch.setenv("REDIS_URL", f"unix://{socket}")
    server = [outside.program("redis-server"), "--port", "0", "--unixsocket", socket, "--save", ""]
    with subprocess.Popen(server, stdout=subprocess.DEVNULL) as redis:
        try:
            until(socket.exists)
            report = hunted(
                graph, tmp_path / "dumps", outside.program("sidekiq"), "-r", PROGRAMS / "jobs.rb", seconds=100
            )
        finally:
            redis.terminate()
    assert "JOBS" in report.suspects[0].holders[0].path
    assert [each.name for each in report.suspects[0].fed_by] == ["InvoiceJob"]
    assert [peak.name for peak in report.peaks] == ["StatementJob"]


@pytest.mark.extended
@pytest.mark.exhaustive
def test_redmine_names_the_action_of_a_peak_and_that_of_a_leak(graph, tmp_path, tmp_path_factory):
    def send():
        app.serve(60)
        app.get("/issues?huge=1")
        while not is_over.is_set():
            app.serve(40)

    is_over = threading.Event()
    with redmine(tmp_path_factory, "bloat,metrics") as app:
        app.serve(200)
        (traffic := threading.Thread(target=send)).start()
        try:
            report = heapgraph.hunt(graph, app.pid, seconds=200, to=tmp_path)
        finally:
            is_over.set()
            traffic.join()
    [peak] = [each for each in report.peaks if each.is_large]
    assert (peak.name, peak.kind) == ("IssuesController#index", "live") and "90-plants.rb" in peak.app_line
    [leak] = [each for each in report.suspects if "RouteMetrics" in each.path]
    assert leak.fed_by[0].name == "SearchController#index" and leak.fed_by[0].share > 0.8
