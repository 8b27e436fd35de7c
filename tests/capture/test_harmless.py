"""The application survives the agent, and every way of dumping that the project recommends."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from heapgraph import CaptureError, agent_path, attach, live_processes
from support import outside
from support.live import Heap, need_gem, ruby_process, until

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def run(version, tmp_path):
    def run(*arguments, **env):
        command = [outside.ruby(version), "-r", agent_path(), *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | env, timeout=120
        )
        assert done.returncode == 0, done.stderr
        # Beside Ractors, Ruby now and then aborts a copy inside the fork, before the agent can silence it.
        assert done.stderr == "" or ("CFUNC  :_fork" in done.stderr and PROGRAMS / "ractors.rb" in arguments)
        return done.stdout

    return run


@pytest.fixture
def with_ractors(version):
    if version == "2.7":
        pytest.skip("Ruby 2.7 has no Ractors")


def test_nothing_recommends_dumping_straight_to_a_file():
    folders = ("docs", "examples", "api", "capture", "cli", "diagnosis", "loader", "queries")
    files = [path for folder in folders for path in (outside.PROJECT / folder).rglob("*")]
    files = [path for path in files if path.suffix in (".md", ".rb", ".py", ".j2", ".toml", ".cypher")]
    outputs = {
        (path.name, output)
        for path in [outside.PROJECT / "README.md", *files]
        if path.name != "heapgraph_agent.rb"
        for output in re.findall(r"dump_all\(([^)]*)\)", path.read_text())
    }
    assert {output for _, output in outputs} == {"output: :string"}, outputs


@pytest.mark.parametrize("way", ["snippet", "in-process"])
def test_a_dump_survives_a_thread_that_changes_containers(run, way, tmp_path):
    page = (outside.PROJECT / "docs" / "taking-dumps.md").read_text()
    snippet = re.search(r"## A plain dump\s+```ruby\n(.*?)```", page, re.DOTALL)[1]
    code = snippet if way == "snippet" else 'Heapgraph.dump("1.json", fork: false)'
    assert run(PROGRAMS / "busy_buffer.rb", code) == "survived\n"
    assert Heap(tmp_path / "1.json").catalog.warnings == []


@pytest.mark.usefixtures("with_ractors")
@pytest.mark.parametrize("action", ["start", "dump", "dump_in_process", "fork"])
def test_ractors_survive(run, version, action, tmp_path):
    if (version, action) == ("4.0", "fork"):
        pytest.skip("Ruby 4.0 lets no Ractor fork")
    assert run(PROGRAMS / "ractors.rb", action, HEAPGRAPH_TRACE="1") == "survived\n"
    if "dump" in action:
        catalog = Heap(tmp_path / "1.json").catalog
        assert (catalog.process["mode"], "::RUBY_VERSION" in catalog.names) == ("fork", True)
        assert any("stopped allocation tracing" in each for each in catalog.warnings) == (version != "4.0")


@pytest.mark.usefixtures("with_ractors")
@pytest.mark.parametrize("body", ["1", "Ractor.receive"], ids=["ended", "waiting"])
def test_after_a_ractor_dumps_work_and_unsafe_tracing_is_declined(version, body, tmp_path):
    code = f"Ractor.new {{ {body} }}; sleep 0.2; module Keep; end"
    with ruby_process(code, version=version) as target, attach(target.pid) as process:
        for fork in (True, False):
            process.dump(tmp_path / "1.json", fork=fork)
            assert Heap(tmp_path / "1.json").module("Keep")
        if version == "4.0":
            process.trace_allocations(True)
        else:
            with pytest.raises(CaptureError, match="a Ractor has started"):
                process.trace_allocations(True)
        assert (process.stats().tracing, target.ask("1 + 1")) == (version == "4.0", "2")


def test_a_descriptor_that_the_application_reuses_is_left_alone(run):
    assert run(PROGRAMS / "descriptors.rb") == "ok\n"


def test_the_agent_takes_no_connection_from_a_server_that_got_its_number(version, sockets):
    code = f"""
    number = ObjectSpace.each_object(UNIXServer).first.fileno
    IO.for_fd(number).close
    $servers = Array.new(number) {{ |at| UNIXServer.new("{sockets}/own#{{at}}") }}
    $clients = $servers.map {{ |server| UNIXSocket.new(server.path) }}
    """
    with ruby_process(code, version=version) as target:
        until(lambda: target.pid in [info.pid for info in live_processes()])
        assert (
            target.ask("GC.start; $servers.each(&:accept_nonblock).map(&:fileno).include?(number)") == "true"
        )


def test_the_agent_is_back_after_the_daemons_gem(tmp_path):
    need_gem("daemons")
    code = f'require "daemons"; Daemonize.daemonize; File.write("{tmp_path}/pid", $$); sleep 120'
    subprocess.run([outside.ruby(), "-r", agent_path(), "-e", code], check=True)
    pid = int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    try:
        until(lambda: pid in [info.pid for info in live_processes()])
        with attach(pid) as process:
            assert process.stats().live_slots > 0
    finally:
        os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("is_listed_first", [False, True])
def test_attach_waits_for_an_agent_whose_socket_was_just_closed(is_listed_first):
    code = """
    sleep 0.2 # until the agent waits on its socket
    3.upto(64) { |number| IO.for_fd(number).close rescue nil }
    """
    with ruby_process(code) as daemon:
        if is_listed_first:
            live_processes()  # wakes the agent, which then lets go of the old socket
        with attach(daemon.pid) as process:
            assert process.stats().live_slots > 0


def test_a_socket_file_that_was_cleaned_away_comes_back(sockets):
    with ruby_process() as target:
        (sockets / f"{target.pid}.sock").unlink()
        until(lambda: target.pid in [info.pid for info in live_processes()])


def test_socket_is_whole(run):
    assert (
        run("-w", "-e", "p Socket.respond_to?(:tcp), singleton_methods.include?(:require)") == "true\nfalse\n"
    )


def test_waiting_for_all_other_threads_ends(run):
    code = """
    Thread.new { sleep 0.05 }
    sleep 0.01 while Thread.list.size > 1
    p ThreadGroup::Default.list == [Thread.main]
    """
    assert run("-e", code) == "true\n"


def test_tracing_ends_with_the_connection_that_asked_for_it(version):
    is_traced = "!!ObjectSpace.allocation_generation(Object.new)"
    with ruby_process(version=version) as target:
        with attach(target.pid) as process:
            process.trace_while_connected()
            assert target.ask(is_traced) == "true"
            assert target.ask(f"Process.wait2(fork {{ exit!({is_traced} ? 1 : 0) }}).last.exitstatus") == "0"
        until(lambda: target.ask(is_traced) == "false")
