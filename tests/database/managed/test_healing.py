"""Whatever happened last time, `start` copes. Faults are combined where they can be, to save starts."""

import json
import os
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest

from heapgraph import DatabaseError
from heapgraph.common.progress import Progress
from heapgraph.database.managed import settings
from heapgraph.database.managed.jars import Distribution
from heapgraph.database.managed.processes import is_alive
from support.managed import ask, client, driver, kill, processes_in, wait_until


def test_a_killed_server_whose_pid_was_reused_comes_back_as_it_was(server, lasting_home):
    before = server.start()
    ask(before, "CREATE (:Survivor)")
    kill(before.pid)
    bystander = subprocess.Popen(["sleep", "600"])
    try:
        record = lasting_home / "server" / "run.json"
        record.write_text(json.dumps(json.loads(record.read_text()) | {"pid": bystander.pid}))
        (lasting_home / "server" / "run" / "neo4j.pid").write_text(str(bystander.pid))
        assert (server.status().running, server.stop()) == (False, False)
        after = server.start()
        assert bystander.poll() is None
    finally:
        bystander.kill()
        bystander.wait()
    assert (after.uri, after.browser_url, after.password) == (before.uri, before.browser_url, before.password)
    assert ask(after, "MATCH (n:Survivor) RETURN count(n)") == [1]


def test_a_taken_port_and_a_lost_password_cost_no_data(server):
    before = server.start()
    ask(before, "CREATE (:Kept)")
    assert server.stop()
    server.status().password_file.unlink()
    with socket.create_server(("127.0.0.1", urlsplit(before.uri).port)):
        after = server.start()
    assert after.uri != before.uri and after.password != before.password
    assert after.browser_url == before.browser_url
    assert ask(after, "MATCH (n:Kept) RETURN count(n)") == [1]


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_port_taken_at_the_last_moment_and_a_changed_password(server, monkeypatch):
    before = server.start()
    ask(before, f"ALTER CURRENT USER SET PASSWORD FROM '{before.password}' TO 'changed-in-browser'")
    server.stop()
    really_free, lies = settings._is_free, [True]
    monkeypatch.setattr(settings, "_is_free", lambda port: lies.pop() if lies else really_free(port))
    with socket.create_server(("127.0.0.1", urlsplit(before.uri).port)):
        after = server.start()
    assert after.uri != before.uri
    assert ask(after, "RETURN 1") == [1]


@pytest.fixture
def non_ascii_cache(tmp_path, monkeypatch):
    downloaded = Distribution()
    downloaded.install(Progress())
    monkeypatch.setenv("HEAPGRAPH_CACHE", str(tmp_path / "José's cache"))
    shutil.copytree(downloaded.folder, Distribution().folder, ignore=shutil.ignore_patterns("aot"))


@pytest.mark.extended
@pytest.mark.exhaustive
def test_a_torn_first_start_then_ctrl_c_then_a_deleted_home(new_server, tmp_path, non_ascii_cache):
    home = tmp_path / "home"
    first = client(home, "server.start()")
    system = home / "server" / "data" / "databases" / "system" / "neostore"
    wait_until(system.exists)
    kill(first.pid)
    first.communicate()
    kill(new_server.status().pid)
    system.write_bytes(b"torn")

    second = client(home, "server.start()", start_new_session=True)
    wait_until(lambda: new_server.status().pid)
    pid = new_server.status().pid
    os.killpg(second.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in second.communicate(timeout=60)[1]
    endpoint = new_server.start_browser()
    assert endpoint.pid == pid
    assert ask(endpoint, "RETURN 1") == [1]
    assert len(list((home / "server" / "stores").iterdir())) == 1

    shutil.rmtree(home)
    wait_until(lambda: not processes_in(home, ""))
    assert not home.exists()


def test_it_stops_when_idle_but_not_while_a_client_works_or_browser_is_connected(server, monkeypatch):
    server.stop()
    monkeypatch.setenv("HEAPGRAPH_IDLE_MINUTES", "0.02")
    with server.in_use():
        endpoint = server.start()
        process = psutil.Process(endpoint.pid)
        with pytest.raises(psutil.TimeoutExpired):
            process.wait(4)
        connection = driver(endpoint)
        connection.verify_connectivity()
    with connection, pytest.raises(psutil.TimeoutExpired):
        process.wait(4)
    wait_until(lambda: not is_alive(process))
    assert not server.status().running


def test_a_failed_start_quotes_the_log(new_server, monkeypatch):
    monkeypatch.setitem(settings.NO_REPORTING, "server.no_such_setting", "1")
    with pytest.raises(DatabaseError, match=r"did not start: .*server\.no_such_setting"):
        new_server.start()
    assert not new_server.status().running
