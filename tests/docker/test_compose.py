"""The compose file, as Compose itself reads it. These tests need no Docker engine, and start no container."""

import json
import os
import re
import subprocess

import neo4j
import pytest

from heapgraph.database.managed.jars import Distribution
from heapgraph.database.managed.settings import NO_REPORTING
from support import outside
from support.other_server import other_server

DOCKER = outside.PROJECT / "docker"


def compose(**variables):
    command = [outside.program("docker-compose"), "--env-file", os.devnull, "--profile", "cli"]
    return subprocess.run(
        [*command, "config", "--format", "json"], cwd=DOCKER, env=variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    result = compose(NEO4J_PASSWORD="chosen-by-the-user")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


def settings_of(service):
    """As the image reads its environment: `_` stands for a dot, and `__` for an underscore."""
    return {
        name.removeprefix("NEO4J_").replace("_", ".").replace("..", "_"): value
        for name, value in service["environment"].items()
        if name != "NEO4J_AUTH"
    }


def test_there_is_no_default_password():
    result = compose()
    assert result.returncode != 0
    assert "set NEO4J_PASSWORD" in result.stderr


def test_the_server_is_the_pinned_one_on_loopback_with_a_named_volume(services):
    server = services["neo4j"]
    assert server["image"] == f"neo4j:{Distribution().version}"
    assert {(p["host_ip"], p["target"]) for p in server["ports"]} == {
        ("127.0.0.1", 7474),
        ("127.0.0.1", 7687),
    }
    assert [(volume["type"], volume["target"]) for volume in server["volumes"]] == [("volume", "/data")]
    assert NO_REPORTING.items() <= settings_of(server).items()


def test_the_command_waits_for_the_server_and_logs_in_to_it(services):
    command, server = services["heapgraph"], services["neo4j"]
    assert server["healthcheck"]["test"]
    assert command["depends_on"]["neo4j"]["condition"] == "service_healthy"
    assert server["environment"]["NEO4J_AUTH"] == "neo4j/chosen-by-the-user"
    assert command["environment"] == {
        "NEO4J_URI": "bolt://neo4j:7687",
        "NEO4J_USERNAME": "neo4j",
        "NEO4J_PASSWORD": "chosen-by-the-user",
        "HEAPGRAPH_BROWSER_URL": "http://127.0.0.1:7474/browser/",
        "HEAPGRAPH_BROWSER_BOLT": "bolt://127.0.0.1:7687",
        "HEAPGRAPH_REDACT": "0",
    }


def test_the_build_context_has_every_file_that_the_build_reads(services):
    assert services["heapgraph"]["build"]["context"] == str(outside.PROJECT)
    lines = (DOCKER / "Dockerfile.dockerignore").read_text().splitlines()
    sent = {line[1:] for line in lines if line.startswith("!")}
    linked = {path.name for path in (outside.PROJECT / "src" / "heapgraph").iterdir() if path.is_symlink()}
    named = set(re.findall(r"/source/(\S+)", (DOCKER / "Dockerfile").read_text()))
    assert sent == {"LICENSE", "README.md", "pyproject.toml", "src", "agent/lib", "scripts"} | linked | named
    assert [name for name in sent if not (outside.PROJECT / name).exists()] == []


@pytest.mark.extended
def test_the_pinned_server_accepts_every_setting(services, tmp_path):
    settings = settings_of(services["neo4j"])
    with other_server(tmp_path, settings=settings) as server:
        rows = server.query("SHOW SETTINGS YIELD name, isExplicitlySet WHERE isExplicitlySet RETURN name")
        # It is refused before any connection is made. The address is the server's own.
        with pytest.raises(neo4j.exceptions.Neo4jError, match="blocked"):
            server.query("LOAD CSV FROM $url AS line RETURN line", url=server.uri.replace("bolt", "http"))
    public = {name for name in settings if not name.startswith("internal.")}
    assert public <= {row["name"] for row in rows}
