"""Ways to look at a managed server from outside."""

import subprocess
import sys
import time

import neo4j
import psutil

from heapgraph.database.managed.processes import is_alive


def driver(endpoint):
    return neo4j.GraphDatabase.driver(endpoint.uri, auth=(endpoint.username, endpoint.password))


def ask(endpoint, query):
    with driver(endpoint) as connection, connection.session() as session:
        return session.run(query).value()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def kill(pid):
    process = psutil.Process(pid)
    process.kill()
    wait_until(lambda: not is_alive(process))


def processes_in(folder, word):
    """The processes whose command has `word` and names something in `folder`."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if str(folder) in (command := " ".join(process.info["cmdline"] or [])) and word in command
    ]


def client(home, code, **options):
    """Another Python process, which runs `code` with `server` defined."""
    prelude = "import sys, pathlib; from heapgraph.database.managed import ManagedServer\n"
    prelude += "server = ManagedServer(pathlib.Path(sys.argv[1]))\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code, home],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )
