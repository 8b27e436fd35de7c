import http.client
import json
import os
import pty
import re
import signal
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from heapgraph import Progress
from heapgraph.api.live import Program, live_processes
from heapgraph.api.live_leaks import program_leaks
from heapgraph.capture import program as programs
from support import outside
from support.commands import HEAPGRAPH
from support.live import need_gem, until

SHOP = Path(__file__).parent / "shop" / "config.ru"

# Works in step with the dumps rather than the clock, so that a busy machine changes nothing.
PACED = """
class Job; def initialize; @log = "x" * 200; end; end
module Backlog; JOBS = []; end
def Backlog.work(leak)
  jobs = Array.new(2000) { Job.new }
  Backlog::JOBS.concat(jobs) if leak
  nil
end
Heapgraph.const_get(:Session).prepend(Module.new do
  def dump(*); Thread.new { Backlog.work(ARGV[0] == "leak") }.join; super; end
end)
$stdout.sync = true
puts "started"
"""


def paced(behaviour, ending="sleep"):
    return ["--", outside.ruby(), "--disable-gems", "-e", f"{PACED}\n{ending}", behaviour]


def soon(folder):
    return ["--warmup", "1s", "--every", "10ms", "--dumps", folder]


@contextmanager
def running(*arguments, **options):
    command = [*HEAPGRAPH, "run", *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stdin": subprocess.DEVNULL, **options}
    with subprocess.Popen(command, text=True, start_new_session=True, **options) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


def test_check_names_the_leak_stops_the_program_and_exits_with_3(cli, tmp_path):
    result = cli.process("run", *soon(tmp_path), "--check", *paced("leak"), status=3)
    assert "+2,000 Job per interval" in result.stdout
    assert re.search(r"held by +Backlog::JOBS", result.stdout)
    assert re.search(r"allocated +-e:5", result.stdout)
    [folder] = tmp_path.iterdir()
    assert f"Process {folder.name}" in result.stdout
    assert not psutil.pid_exists(int(folder.name))


def test_the_agent_is_no_suspect_and_json_stays_clean(cli, tmp_path):
    result = cli.process("run", *soon(tmp_path), "--check", "--format", "json", *paced("steady"))
    report = json.loads(result.stdout)
    assert (report["verdict"], report["suspects"], report["warnings"]) == ("none", [], [])
    assert "started" in result.stderr


def test_keep_lets_the_program_end_by_itself(cli, tmp_path):
    ending = f"2400.times {{ sleep 0.05; exit 9 if File.exist?('{tmp_path}/verdict.txt') }}"
    options = [*soon(tmp_path / "dumps"), "--count", 1, "--keep", "-o", tmp_path / "verdict.txt"]
    cli.process("run", *options, *paced("leak", ending), status=9)
    assert "unknown" in (tmp_path / "verdict.txt").read_text()


@pytest.mark.parametrize(
    ("options", "code", "status", "said"),
    [
        ([], "exit 7", 7, ""),
        ([], "Process.kill(:KILL, $$)", 137, ""),
        (["--every", "1h"], "exit 7", 7, "ended with status 7 after 0 of 3 dumps"),
        (["--every", "1h"], "exit 0", 0, "ended with status 0 after 0 of 3 dumps"),
        (["--every", "1h", "--check"], "exit 0", 1, "0 of the 3 dumps"),
        (["--check"], "exit 0", 2, "Without --every"),
        (["--every", "1s", "--count", "2", "--check"], "exit 0", 2, "cannot fail with 2 dumps"),
        (["--every", "soon"], "exit 0", 2, "is not a time"),
    ],
)
def test_exit_status(cli, options, code, status, said):
    assert said in cli("run", *options, "--", outside.ruby(), "-e", code, status=status).stderr


def test_a_missing_program_and_one_without_ruby_are_explained(cli, tmp_path):
    assert "Cannot run no-such-program" in cli("run", "--", "no-such-program", status=1).stderr
    result = cli("run", "--every", "10ms", "--dumps", tmp_path, "--", "sleep", "600", status=1)
    assert "None of the program's processes runs the agent" in result.stderr
    assert not any(child.name() == "sleep" for child in psutil.Process().children())


TRAPS = """
$stdout.sync = true
%w[USR1 HUP INT].each { |name| trap(name) { puts name } }
trap("TERM") { exit 42 }
puts ObjectSpace.allocation_sourcefile(Object.new)
sleep
"""


def test_signals_pass_through():
    with running("--", outside.ruby(), "-e", TRAPS) as child:
        assert child.stdout.readline() == "-e\n"
        for name in ("USR1", "HUP", "INT"):
            child.send_signal(signal.Signals[f"SIG{name}"])
            assert child.stdout.readline() == f"{name}\n"
        child.terminate()
        assert child.wait() == 42


def test_ctrl_c_at_a_terminal_arrives_once():
    keyboard, terminal = pty.openpty()
    with running("--", outside.ruby(), "-e", TRAPS, preexec_fn=lambda: os.login_tty(terminal)) as child:
        os.close(terminal)
        with os.fdopen(keyboard, "r+b", 0) as screen:
            screen.readline()
            screen.write(b"\x03")
            assert screen.readline().endswith(b"INT\r\n")
            child.send_signal(signal.SIGUSR1)
            assert screen.readline() == b"USR1\r\n"


def test_stopping_reaches_what_a_wrapper_leaves_and_what_ignores_it(monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "STOP_SECONDS", 0.3)
    code = f"trap('TERM') {{}}; File.write('{tmp_path}/pid', $$); sleep"
    with Program(["sh", "-c", '"$@"; true', "sh", outside.ruby(), "-e", code]):
        ruby = psutil.Process(
            int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        )
    until(lambda: not programs.processes.is_alive(ruby))


class Visitor(Progress):
    """Sends requests whenever the program is said to wait for a dump."""

    def __init__(self, port):
        self.port = port
        self.workers = set()

    def note(self, message):
        for _ in range(100 if message.startswith("Waiting") else 0):
            with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
                connection.request("GET", "/visit", headers={"User-Agent": "test"})
                self.workers.add(int(connection.getresponse().read()))


@pytest.mark.extended
def test_a_rails_app_under_clustered_puma(graph, tmp_path):
    need_gem("rails")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    settings, log = tmp_path / "puma.rb", tmp_path / "puma.log"
    settings.write_text(f"""
    environment "production"
    directory "{tmp_path}"
    bind "tcp://127.0.0.1:{port}"
    workers 1
    threads 2, 2
    preload_app!
    """)
    command, visitor = [outside.program("puma"), "-C", settings, SHOP], Visitor(port)
    with log.open("w") as output, Program(command, stdout=output, progress=visitor) as puma:
        until(lambda: " booted" in log.read_text(), seconds=300)
        dumps = puma.capture(tmp_path / "dumps", every=0)
    report = program_leaks(graph, dumps)

    leaking, master = report.processes
    assert ({leaking.pid}, "cluster worker" in leaking.command) == (visitor.workers, True)
    assert (master.pid, master.is_bystander) == (puma.pid, True)
    suspect = report.suspects[0]
    line = next(
        number for number, text in enumerate(SHOP.read_text().splitlines(), 1) if "# the leak" in text
    )
    assert (report.verdict, suspect.class_name) == ("leak", "Visit")
    assert suspect.holders[0].path.startswith("Analytics::VISITS")
    assert suspect.sites[0].site.endswith(f"config.ru:{line}")
    assert not {info.pid for info in live_processes()} & {process.pid for process in report.processes}
