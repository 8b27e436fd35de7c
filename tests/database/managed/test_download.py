import hashlib
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from heapgraph import DatabaseError
from heapgraph.common.progress import Progress
from heapgraph.database.managed.jars import Distribution

SERVER_JAR = "/org/neo4j/neo4j/1.0/neo4j-1.0.jar"
NATIVE_JAR = "/a/b/native/2/native-2-linux.jar"
JARS = {SERVER_JAR: b"server" * 100_000, NATIVE_JAR: b"native"}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop() if self.server.faults and self.path == SERVER_JAR else None
        content = JARS[self.path]
        self.send_response(404 if fault == "absent" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:400_000], "forged": content.upper()}.get(fault, content))

    def log_message(self, *arguments):
        pass


class Tally(Progress):
    total = done = 0

    @contextmanager
    def step(self, description, total=None, unit="items"):
        amounts = []
        yield amounts.append
        self.total, self.done = total, sum(amounts)


@pytest.fixture
def mirror(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.faults = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv(
            "HEAPGRAPH_MAVEN_MIRROR", f"http://me:secret%40%26+1@127.0.0.1:{server.server_port}/"
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.fixture
def distribution(tmp_path, monkeypatch, mirror):
    monkeypatch.setenv("HEAPGRAPH_CACHE", str(tmp_path / "cache"))
    rows = zip(["org.neo4j:neo4j:1.0", "a.b:native:2:linux"], JARS.values(), strict=True)
    listing = tmp_path / "jars.txt"
    listing.write_text(
        "".join(f"{name} {hashlib.sha256(jar).hexdigest()} {len(jar)}\n" for name, jar in rows)
    )
    return Distribution(listing)


def installed(distribution):
    return [distribution.path(jar).read_bytes() for jar in distribution.jars]


def test_each_jar_is_fetched_once_however_many_ask(distribution, mirror):
    threads = [threading.Thread(target=distribution.install, args=[Progress()]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(mirror.requests) == sorted(JARS)
    assert installed(distribution) == list(JARS.values())


def test_a_broken_connection_is_retried_and_counted_once(distribution, mirror):
    mirror.faults = ["cut"]
    distribution.install(progress := Tally())
    assert installed(distribution) == list(JARS.values())
    assert progress.done == progress.total == 600_006


@pytest.mark.parametrize(("fault", "cause"), [("forged", "checksum"), ("absent", "404"), ("cut", "reached")])
def test_a_bad_jar_is_refused_and_the_next_run_fetches_only_that(distribution, mirror, fault, cause):
    mirror.faults = [fault] * 3
    with pytest.raises(DatabaseError, match=f"neo4j-1.0.jar.*{cause}") as caught:
        distribution.install(Progress())
    assert "secret" not in caught.value.message
    assert list(distribution.folder.iterdir()) == [distribution.path(distribution.jars[1])]
    mirror.requests.clear()
    distribution.install(Progress())
    assert mirror.requests == [SERVER_JAR]


def test_a_jar_changed_on_disk_is_fetched_again_and_a_touched_one_is_not(distribution, mirror):
    distribution.install(Progress())
    mirror.requests.clear()
    distribution.path(distribution.jars[0]).touch()
    distribution.path(distribution.jars[1]).write_bytes(b"NATIVE")
    distribution.install(Progress())
    assert mirror.requests == [NATIVE_JAR]
    assert installed(distribution) == list(JARS.values())


def test_damage_that_left_no_trace_is_found_on_request(distribution):
    distribution.install(Progress())
    assert not distribution.discard_damaged()
    jar = distribution.path(distribution.jars[1])
    time = jar.stat().st_mtime
    jar.write_bytes(b"NATIVE")
    os.utime(jar, (time, time))
    assert distribution.discard_damaged()
    distribution.install(Progress())
    assert jar.read_bytes() == b"native"


def test_without_a_mirror_jars_come_over_https(distribution):
    address = distribution.jars[1].url(None)
    assert address.startswith("https://") and address.endswith(NATIVE_JAR)


def test_a_mirror_is_used_as_it_was_written(distribution):
    mirror = "http://me:p%40ss+&=word@127.0.0.1:8081/repo"
    assert distribution.jars[1].url(mirror + "/") == mirror + NATIVE_JAR
