"""Real processes that record themselves."""

import json
import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import heapgraph
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.diagnosis.memory import ledger
from support import outside
from support.live import ruby_process, until
from support.redmine import redmine

HERE = Path(__file__).parent
RUNAWAY = outside.PROJECT / "tests" / "diagnosis" / "peaks" / "programs" / "runaway.rb"
GEM = outside.PROJECT / "agent" / "lib"
LEAK = "module Log; ALL = []; end; Thread.new { loop { 5.times { Log::ALL << 'entry ' * 200 }; sleep 0.01 } }"


def exhaustive(test):
    return pytest.mark.extended(pytest.mark.exhaustive(test))


def settings(folder, pace="0.3s", **more):
    return {"HEAPGRAPH_RECORD": str(folder), "HEAPGRAPH_RECORD_EVERY": pace, **more}


def kinds(folder):
    return [
        line.split('"')[3]
        for file in folder.glob("*/timeline.jsonl")
        for line in file.read_text().splitlines()
    ]


def causes(report):
    return [(each.cause, each.processes) for each in report.recording.deaths]


@pytest.mark.extended
def test_it_is_read_while_it_is_written_and_after_a_kill(graph, tmp_path):
    with ruby_process(LEAK, env=settings(tmp_path, RUBYOPT="--disable-gems")) as target:
        until(lambda: kinds(tmp_path).count("dump") >= 3, seconds=200)
        running = graph.leaks(tmp_path)
        target.child.kill()
        target.child.wait()
    assert (running.ending, running.verdict, running.suspects[0].holders[0].path) == (
        "running",
        "leak",
        "Log::ALL → Array",
    )
    assert graph.leaks(tmp_path).ending == "killed"


def test_the_ledger_in_the_metrics_is_that_of_the_memory_command():
    with ruby_process('require "json"') as target:
        text = json.loads(json.loads(target.ask("JSON.generate(Heapgraph.metrics)")))
        figures = json.loads(
            json.loads(
                target.ask("JSON.generate(Heapgraph.const_get(:Metrics).instance_variable_get(:@figures))")
            )
        )
    families = {family.name: family for family in text_string_to_metric_families(text)}
    lines = {sample.labels["line"]: sample.value for sample in families["heapgraph_ledger_bytes"].samples}
    assert lines == ledger.split(MemoryFigures.among(figures))
    assert families["heapgraph_rss_bytes"].samples[0].value > 5e6


@pytest.mark.extended
@pytest.mark.parametrize("options", ["size=100k", "size=50m,ro"])
def test_a_full_or_read_only_disk_costs_one_warning(tmp_path, options):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path]).returncode:
        outside.missing("the right to mount a small file system")
    try:
        with ruby_process(env=settings(tmp_path, "0.1s")) as target:
            assert target.child.stderr.readline().startswith(f"heapgraph: cannot record into {tmp_path}: ")
            assert target.ask("Process.wait(fork { sleep 0.5 }); $?.success?") == "true"
            assert (target.child.communicate()[1], target.child.returncode) == ("", 0)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@exhaustive
@pytest.mark.parametrize("version", [None, "2.7", "3.4", "4.0"])
def test_a_runaway_is_explained(graph, tmp_path, version):
    command = [outside.ruby(version), "-r", heapgraph.agent_path(), RUNAWAY]
    subprocess.run(command, env=os.environ | settings(tmp_path, "1s"))
    report = graph.leaks(tmp_path)
    [peak] = report.peaks
    assert (causes(report), peak.is_fatal, peak.kind) == ([("peak", 1)], True, "live")
    assert "local of runaway_report" in peak.holder and report.verdict == "unknown"


def simulated(graph, folder, *arguments, **more):
    command = [
        outside.ruby(),
        "--disable-gems",
        "-I",
        GEM,
        "-rheapgraph/base",
        HERE / "simulated.rb",
        *arguments,
    ]
    subprocess.run(command, env=os.environ | settings(folder, "10s", **more))
    return graph.leaks(folder)


@exhaustive
def test_a_healthy_week_is_no_leak(graph, tmp_path):
    report = simulated(graph, tmp_path, "healthy", "7")
    assert (report.verdict, report.ending) == ("none", "exited") and report.observed.seconds > 6.9 * 86_400
    assert kinds(tmp_path).count("dump") < 20


@exhaustive
@pytest.mark.parametrize(
    ("case", "bytes_a_day"), [(["slow", "7"], 50e6), (["fast", "1", "10"], 30e9), (["late", "10"], 50e6)]
)
def test_a_leak_is_explained_however_long_it_takes(graph, tmp_path, case, bytes_a_day):
    report = simulated(graph, tmp_path, *case, HEAPGRAPH_LIMIT="230MB")
    [suspect] = report.suspects
    assert (report.verdict, suspect.holders[0].path, report.peaks) == ("leak", "Shop @audit → Array", [])
    assert suspect.app_line.endswith("simulated.rb:31")
    assert 24 * suspect.bytes_per_hour == pytest.approx(bytes_a_day, rel=0.5)
    assert causes(report) == ([] if case[0] == "late" else [("leak", 1)])


@exhaustive
def test_workers_dump_in_turn_and_a_few_stand_for_all(graph, tmp_path):
    def is_dumping(worker):
        with suppress(psutil.Error):
            return any("packer" in " ".join(each.cmdline()) for each in worker.children(recursive=True))

    code = f"WORKERS = Array.new(6) {{ fork {{ {LEAK}.join }} }}; at_exit {{ Process.kill(:KILL, *WORKERS) }}"
    with ruby_process(code, env=settings(tmp_path, "0.5s")) as target:
        workers = [*map(psutil.Process, json.loads(target.ask("WORKERS")))]
        while kinds(tmp_path).count("dump") < 7:
            # One may finish, and the next begin, between two looks.
            assert len([each for each in filter(is_dumping, workers) if is_dumping(each)]) < 3
        report = graph.leaks(tmp_path)
    assert 1 <= len({file.parent for file in tmp_path.glob("*/?.json.gz")}) <= 3
    assert (report.verdict, report.recording.running, report.recording.not_judged) == ("leak", 7, 6)


@exhaustive
def test_processes_with_the_same_pid_and_host_never_collide(graph, tmp_path):
    command = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        outside.ruby(),
        "-r",
        heapgraph.agent_path(),
        "-e",
        "sleep 5",
    ]
    pods = [
        subprocess.Popen(command, env=os.environ | settings(tmp_path, HEAPGRAPH_LISTEN="0")) for _ in range(3)
    ]
    assert [pod.wait() for pod in pods] == [0] * 3
    assert [(each.pid, each.life.ending) for each in graph.leaks(tmp_path).processes] == [(1, "exited")] * 3


@exhaustive
def test_kills_at_random_moments_lose_nothing_and_the_budget_holds(graph, tmp_path):
    def size():
        with suppress(FileNotFoundError):
            return sum(file.stat().st_size for file in tmp_path.rglob("*"))
        return 0

    chance, largest = random.Random(1), 0
    for _ in range(15):
        with ruby_process(LEAK, env=settings(tmp_path, "0.1s", HEAPGRAPH_RECORD_SIZE="16MB")) as target:
            until(lambda: any(tmp_path.glob(f"*-{target.pid}-*/1.json.*")), seconds=60)
            deadline = time.monotonic() + chance.uniform(0, 8)
            while time.monotonic() < deadline:
                largest = max(largest, size())
            target.child.kill()
    report = graph.leaks(tmp_path)
    assert (report.verdict, report.recording.killed) == ("leak", 15) and 8e6 < largest <= 16e6
    assert not any("damaged" in warning for warning in report.warnings)


@contextmanager
def killing_at(master, limit):
    """As Linux would, for each worker. Yields those that it has killed."""
    killed, is_over = [], threading.Event()

    def watch():
        while not is_over.wait(0.1):
            for worker in psutil.Process(master).children():
                with suppress(psutil.Error):
                    if "cluster worker" in str(worker.cmdline()) and worker.memory_info().rss > limit:
                        worker.kill()
                        killed.append(worker.pid)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield killed
    finally:
        is_over.set()
        watcher.join()


@exhaustive
@pytest.mark.timeout(3600)
def test_a_redmine_cluster_that_is_killed_at_its_limit(graph, tmp_path, tmp_path_factory):
    limit = 400_000_000
    env = settings(tmp_path / "live", "2s", HEAPGRAPH_LIMIT=str(limit), WEB_CONCURRENCY="2")
    with redmine(tmp_path_factory, "audit", env=env) as app, killing_at(app.pid, limit) as killed:
        while not killed:
            with suppress(subprocess.CalledProcessError, OSError):  # a request dies with its worker
                app.serve(20)
                for _ in range(500):  # long addresses, or it would take an hour
                    app.get(f"/robots.txt?{'q=' + 'x' * 9000}")
        report = graph.leaks(tmp_path / "live")
    assert "RequestAudit" in report.suspects[0].holders[0].path and "plants.rb" in report.suspects[0].app_line
    assert (report.verdict, causes(report)[0][0]) == ("leak", "leak")
