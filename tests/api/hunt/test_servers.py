"""Hunts and captures in real servers, under traffic."""

import http.client
import os
import re
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest

import heapgraph
from support import outside
from support.live import until
from support.redmine import HOLDERS, redmine
from support.ssh import ssh_command

APP = """VISITS = []
run(lambda do |env|
  VISITS << env.fetch("PATH_INFO").ljust(200)
  [200, {}, [Process.pid.to_s]]
end)
"""


@contextmanager
def meanwhile(action):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def cluster(server, folder):
    """A master with two workers, and a function that sends a request."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    (folder / "config.ru").write_text(APP)
    (folder / "unicorn.rb").write_text("worker_processes 2")
    options = {
        "puma": ["-w", "2", "-b", f"tcp://127.0.0.1:{port}", "-e", "production"],
        "unicorn": ["-c", folder / "unicorn.rb", "-l", f"127.0.0.1:{port}", "-E", "none"],
    }

    def visit():
        with (
            suppress(OSError),
            closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection,
        ):
            connection.request("GET", "/visit")
            connection.getresponse().read()

    command = [outside.program(server), *options[server], folder / "config.ru"]
    with heapgraph.Program(command, trace=False, stdout=subprocess.DEVNULL) as master:
        until(lambda: len(heapgraph.workers(master.pid)) == 2)
        yield master, visit


@pytest.mark.extended
@pytest.mark.parametrize("server", ["puma", "unicorn"])
def test_capture_takes_the_workers_of_a_master(cli, tmp_path, server):
    with cluster(server, tmp_path) as (master, _):
        workers = heapgraph.workers(master.pid)
        rows = cli.json("capture", master.pid, "-o", tmp_path / "dumps", "--count", "2", "--every", "0s")
        assert [row["file"] for row in rows] == [
            str(tmp_path / "dumps" / f"{pid}-{number}.json") for number in (1, 2) for pid in workers
        ]
        for pid, flags in [(master.pid, ["--master"]), (workers[1], [])]:
            assert [row["pid"] for row in cli.json("capture", pid, "-o", tmp_path / "one.json", *flags)] == [
                pid
            ]


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize(("server", "by_pid"), [("puma", False), ("unicorn", True)])
def test_hunt_takes_the_workers_of_a_master(graph, tmp_path, server, by_pid):
    with cluster(server, tmp_path) as (master, visit), meanwhile(visit):
        workers = heapgraph.workers(master.pid)
        report = heapgraph.hunt(graph, master.pid if by_pid else master, every=2, to=tmp_path / "dumps")
    assert {process.pid for process in report.processes} <= set(workers)
    line = 4 if server == "unicorn" else 3  # it evaluates the file with a line in front
    assert report.verdict == "leak" and report.suspects[0].app_line.endswith(f"config.ru:{line}")


@pytest.mark.extended
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("plant", "code"),
    [
        ("subscribe", "cache_write.active_support"),
        ("logsub", "deliver.action_mailer"),
        ("viewpath", "append_view_path"),
    ],
)
def test_the_line_of_a_leak_in_redmine(graph, tmp_path_factory, tmp_path, plant, code):
    with redmine(tmp_path_factory, plant) as server, meanwhile(lambda: server.serve(100)):
        report = heapgraph.hunt(graph, server.pid, to=tmp_path)
    suspect = report.suspects[0]
    lines = outside.shared("redmine", "plants.rb").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if code in text)
    assert report.verdict == "leak" and HOLDERS[plant] in suspect.holders[0].path
    assert suspect.app_line.endswith(f"90-plants.rb:{line}")
    assert all(re.search(r"/(actionview|activesupport)-", stack.frames[0]) for stack in suspect.stacks)


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_hunt_through_ssh_in_a_master(cli, tmp_path):
    with ssh_command(tmp_path) as ssh, cluster("puma", tmp_path) as (master, visit), meanwhile(visit):
        via = f"{ssh} env HEAPGRAPH_SOCKETS={os.environ['HEAPGRAPH_SOCKETS']}"
        report = cli.json("hunt", master.pid, "--via", via, "--every", "2s", "--dumps", tmp_path / "dumps")
    assert all("cluster worker" in process["command"] for process in report["processes"])
    assert report["verdict"] == "leak" and report["suspects"][0]["app_line"].endswith("config.ru:3")


JOBS = """require "sidekiq"
class Thumbnail
  include Sidekiq::Worker
  DONE = {}
  def perform(number)
    DONE[jid] = "picture #{number}".ljust(500)
    self.class.perform_async(number + 1)
    sleep 0.005
  end
end
Thumbnail.perform_async(1)
"""


@pytest.mark.extended
@pytest.mark.exhaustive
def test_the_recipe_for_sidekiq(graph, tmp_path):
    (tmp_path / "jobs.rb").write_text(JOBS)
    store = tmp_path / "redis"
    redis = [
        outside.program("redis-server"),
        "--port",
        "0",
        "--unixsocket",
        store,
        "--save",
        "",
        "--dir",
        tmp_path,
    ]
    env = os.environ | {"RUBYOPT": f"-r{heapgraph.agent_path()}", "REDIS_URL": f"unix://{store}"}
    with ExitStack() as stack:
        for command in (redis, [outside.program("sidekiq"), "-r", tmp_path / "jobs.rb", "-c", "2"]):
            child = stack.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL))
            stack.callback(child.kill)
            until(store.exists)
        until(lambda: child.pid in [each.pid for each in heapgraph.live_processes()])
        report = heapgraph.hunt(graph, child.pid, every=3, to=tmp_path / "dumps")
    assert report.verdict == "leak" and report.suspects[0].app_line.endswith("jobs.rb:6")
