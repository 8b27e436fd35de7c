import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def db(lasting_home, monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_HOME", str(lasting_home))
    program = Path(sys.executable).with_name("heapgraph")
    # Passing `env` drops the COLUMNS that readline exports behind Python's back.
    return lambda *words: subprocess.check_output([program, "db", *words], encoding="utf-8", env=os.environ)


def test_start_status_and_stop(db, server):
    started = json.loads(db("start", "--format", "json"))
    endpoint = server.start()
    assert (started["running"], started["uri"], started["pid"]) == (True, endpoint.uri, endpoint.pid)
    assert Path(started["password_file"]).read_text() == endpoint.password
    for name in ("text", "json", "csv"):
        shown = db("status", "--format", name)
        assert endpoint.browser_url in shown
        assert endpoint.password not in shown
    assert started["password_file"] in db("status")

    assert db("stop") == "Stopped Neo4j.\n"
    assert json.loads(db("stop", "--format", "json")) == {"stopped": False}
    assert db("status").startswith(f"Neo4j {started['version']} is stopped.")
