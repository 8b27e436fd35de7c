"""A private copy of Debian's Redmine, served by puma with the agent, and the faults that can be planted in it."""

import functools
import os
import re
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import heapgraph
from support import outside
from support.live import until

# For each plant that leaks Ruby objects, a part of its holder's path.
HOLDERS = {
    "audit": "RequestAudit",
    "subscribe": "Fanout @string_subscribers",
    "logsub": "Fanout @string_subscribers",
    "callback": "CallbackChain @chain",
    "viewpath": "ActionView::PathSet @paths",
}


@functools.cache
def installed(parent):
    if not Path("/usr/share/redmine").exists():
        outside.missing("Debian's packages redmine and redmine-sqlite")
    folder = parent / "redmine"
    subprocess.run(["bash", outside.shared("redmine", "setup.sh"), folder], check=True, capture_output=True)
    return folder


class Redmine:
    def __init__(self, pid, port):
        self.pid, self.port, self.requests = pid, port, 0

    def serve(self, requests):
        script = outside.shared("redmine", "traffic.rb")
        arguments = map(str, (self.port, requests, self.requests))
        subprocess.run([outside.ruby(), script, *arguments], check=True, capture_output=True)
        self.requests += requests

    def get(self, path):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}") as response:
            response.read()

    def dump_after(self, requests, folder):
        self.serve(requests)
        file = folder / f"{self.requests:04}.json"
        with heapgraph.attach(self.pid) as process:
            heapgraph.take_dumps(process, file)
        return file


@contextmanager
def redmine(tmp_path_factory, plant="", trace=False, env=None):
    folder = installed(tmp_path_factory.getbasetemp())
    shutil.copy(folder / "seeded.sqlite3", folder / "live.sqlite3")
    settings = {
        "PLANT": plant,
        "RAILS_ENV": "production",
        "RUBYOPT": f"-r{heapgraph.agent_path()}",
        "HEAPGRAPH_TRACE": str(int(trace)),
    }
    log = folder / "puma.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            ["bundle", "exec", "puma", "-b", "tcp://127.0.0.1:0", "-t", "3:3"],
            cwd=folder,
            env=os.environ | settings | (env or {}),
            stdout=output,
            stderr=output,
        )
    try:
        until(lambda: "Use Ctrl-C" in log.read_text() or server.poll() is not None, seconds=300)
        assert server.poll() is None, log.read_text()
        yield Redmine(server.pid, re.search(r"127\.0\.0\.1:(\d+)", log.read_text())[1])
    finally:
        server.kill()
        server.wait()


def faults_on_redmine(verdict, suspects, truth):
    if truth["plant"]:
        paths = [suspect.holders[0].path for suspect in suspects]
        wanted = [HOLDERS[plant] for plant in truth["plant"].split(",")]
        is_found = all(any(holder in path for path in paths) for holder in wanted)
        is_right = verdict == "leak" and len(paths) == len(wanted) and is_found
        return [] if is_right else [(verdict, paths)]
    allowed = ("none",) if truth["is_warm"] else ("none", "unknown")
    return [] if verdict in allowed else [(verdict, [suspect.path for suspect in suspects])]
