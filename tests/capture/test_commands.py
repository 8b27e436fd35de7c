import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from heapgraph.api.live import attach
from support import outside
from support.commands import HEAPGRAPH
from support.live import assert_detached, need_gem, ruby_process, until
from support.rbkit_server import replaying, truth

ACCOUNTS = """
class Login; def initialize; @agent = +"browser"; end; def check; end; end
module Accounts; BY_ID = { 42 => Login.new }; end
"""
BUSY = '$stdout.sync = true; puts "ready"; loop { Accounts::BY_ID[42].check; sleep 0.02 }'


@pytest.fixture(params=["agent", "rbtrace"])
def library(request):
    if request.param == "rbtrace":
        need_gem("rbtrace")
        return "rbtrace"
    return None


def test_ps_says_how_a_process_is_reached(cli, library):
    with ruby_process(load=library) as target:
        [row] = [row for row in cli.json("ps") if row["pid"] == target.pid]
        assert (row["via"], row["parent"]) == ([library or "agent"], os.getpid())
        assert re.search(rf"{target.pid} +{os.getpid()} +{library or 'agent'}", cli("ps").stdout)


def test_from_capture_to_a_path_that_reads_like_ruby(cli, tmp_path):
    # Without RubyGems the heap is far smaller, and every object is written to the database.
    with ruby_process(ACCOUNTS, env={"RUBYOPT": "--disable-gems"}) as target:
        assert cli("capture", target.pid, "-o", tmp_path / "heap.json").stdout == f"{tmp_path}/heap.json\n"
        address = json.loads(json.loads(target.ask("ObjectSpace.dump(Accounts::BY_ID[42])")))["references"][0]
    [path] = cli.json("why", address, tmp_path / "heap.json")["paths"]
    assert path["text"] == "Accounts::BY_ID[42] → Login @agent → String"


def test_capture_takes_a_series_into_a_new_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ruby_process() as target:
        rows = cli.json("capture", target.pid, "--every", "10ms", "--gc")
        assert "Cannot write" in cli("capture", target.pid, "-o", Path(rows[0]["file"], "x"), status=1).stderr
    [folder] = Path().iterdir()
    assert folder.name.startswith(f"heap-{target.pid}-")
    assert [(row["file"], row["names"]) for row in rows] == [
        (f"{folder}/{n}.json", f"{folder}/{n}.json.names") for n in (1, 2, 3)
    ]
    assert "neither a pid nor" in cli("capture", "puma", status=2).stderr


def test_sigterm_during_a_dump_leaves_no_file(tmp_path):
    with ruby_process("def ObjectSpace.dump_all(output:); output.syswrite('half'); sleep 60; end") as target:
        with subprocess.Popen([*HEAPGRAPH, "capture", str(target.pid), "-o", tmp_path]) as child:
            until(lambda: any(path.stat().st_size for path in tmp_path.glob(".*.part")))
            child.terminate()
        assert (child.returncode, list(tmp_path.iterdir())) == (130, [])


def test_the_agent_command_gives_what_rubyopt_needs(cli):
    env = os.environ | {"RUBYOPT": f"-r{cli('agent').stdout.strip()}"}
    assert (
        subprocess.check_output([outside.ruby(), "-e", "p Heapgraph.respond_to?(:dump)"], env=env)
        == b"true\n"
    )


def test_watch_streams_json_lines_until_the_process_ends(library):
    with ruby_process(ACCOUNTS, load=library) as target:
        command = [
            *HEAPGRAPH,
            "watch",
            str(target.pid),
            "--every",
            "50ms",
            "--classes-every",
            "0",
            "-f",
            "json",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
            first = json.loads(child.stdout.readline())
            target.ask("KEPT = Array.new(3000) { Login.new }; nil")
            grown = until(
                lambda: [
                    each
                    for each in json.loads(child.stdout.readline())["classes"]
                    if each["name"] == "Login" and each["growth"] == 3000
                ]
            )
            target.child.terminate()
            _, said = child.communicate()
    assert (first["pid"], first["tracing"], first["rss_bytes"] > 1 << 20) == (target.pid, False, True)
    assert (grown[0]["trend"][0], grown[0]["objects"]) == (1, 3001)
    assert (child.returncode, said) == (0, f"Process {target.pid} has ended.\n")


def test_watch_as_text_without_counting_runs_no_gc(cli):
    with ruby_process() as target:
        lines = cli("watch", target.pid, "--every", "10ms", "--count", 3, "--no-classes").stdout.splitlines()
    assert len(lines) == 3
    assert (
        len(
            {
                re.fullmatch(r"[\d:]+  RSS .* MB  live slots .* major GC runs (\d+).*", line)[1]
                for line in lines
            }
        )
        == 1
    )


def test_the_keys_of_watch(tmp_path):
    keyboard, terminal = pty.openpty()
    settings = termios.tcgetattr(terminal)
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 1 << 16))
        return text.encode() in screen

    with ruby_process() as target:
        command = [*HEAPGRAPH, "watch", str(target.pid), "--dumps", "here"]
        env = os.environ | {"TERM": "xterm"}
        with subprocess.Popen(
            command, cwd=tmp_path, env=env, preexec_fn=lambda: os.login_tty(terminal)
        ) as child:
            try:
                until(lambda: shows("tracing is off") and shows("live slots"))
                for key, answer in [
                    ("t", "tracing is on"),
                    ("g", "Collected garbage."),
                    ("d", "Wrote here/1.json"),
                ]:
                    os.write(keyboard, key.encode())
                    until(lambda answer=answer: shows(answer))
                os.write(keyboard, b"q")
                until(lambda: shows("") and child.poll() is not None)
            finally:
                child.kill()
        with attach(target.pid) as process:
            assert process.stats().tracing
    assert (child.returncode, termios.tcgetattr(keyboard)) == (0, settings)
    assert (tmp_path / "here" / "1.json.names").exists()
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "closed pipe"])
def test_trace_detaches_however_it_ends(ending):
    need_gem("rbtrace")
    with ruby_process(ACCOUNTS, load="rbtrace", serve=BUSY) as target:
        command = [*HEAPGRAPH, "trace", str(target.pid), "-m", "Login#check"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
            assert re.fullmatch(r"[\d:.]{12} +[\d.]+ ms  Login#check\n", child.stdout.readline())
            child.stdout.close() if ending == "closed pipe" else child.send_signal(ending)
            assert child.stderr.read() == f"Tracing process {target.pid}.\n"
        assert child.returncode == 0 or ending == "closed pipe"
        assert_detached(target.pid)


def test_trace_for_a_while_as_json(cli):
    need_gem("rbtrace")
    with ruby_process(ACCOUNTS, load="rbtrace", serve=BUSY) as target:
        lines = cli("trace", target.pid, "--slow", "15ms", "--for", "1s", "-f", "json").stdout.splitlines()
    assert "Kernel#sleep" in {json.loads(line)["name"] for line in lines}


def test_rbkit_from_capture_to_the_leak(cli, tmp_path):
    expected = truth("2.1")
    with replaying() as server:
        assert "--allow-crash" in cli("capture", server.address, "-o", tmp_path, status=1).stderr
        files = cli(
            "capture", server.address, "--allow-crash", "--count", 2, "--every", 0, "-o", tmp_path
        ).stdout.split()
    result = cli("leaks", *files, "--format", "json")
    suspect = json.loads(result.stdout)["suspects"][0]
    assert (suspect["class"], suspect["counts"][1], suspect["sites"][0]["site"]) == (
        "Session",
        500,
        "app.rb:15",
    )
    assert hex(expected["items_array_id"]) in [holder["address"] for holder in suspect["holders"]]
    assert "approximate" in result.stderr
    registry = cli.json("why", hex(expected["registry_id"]), files[1])
    assert (registry["retained_objects"], registry["retained_bytes"]) == (1002, 45_320)


def test_watching_rbkit_starts_and_stops_its_profile(cli):
    with replaying() as server:
        sample = json.loads(cli("watch", server.address, "--allow-crash", "--count", 1, "-f", "json").stdout)
    assert (sample["pid"], sample["tracing"], sample["rss_bytes"]) == (truth("2.1")["pid"], True, None)
    assert [name for name in server.commands if name != "handshake"] == [
        "start_memory_profile",
        "stop_memory_profile",
    ]
