"""A team's Neo4j, with routing and TLS, used from several homes."""

import json
import socket

import pytest

from heapgraph.database.address import Address
from heapgraph.database.failures import explain
from support.heaps import Heap
from support.homes import start
from support.other_server import other_server

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with other_server(folder, tls=True) as running:
        yield running, folder / "tls" / "public.crt"


@pytest.fixture
def machine(server, tmp_path):
    """The environment of one team member."""
    running, certificate = server
    uri = running.uri.replace("bolt+ssc", "neo4j+s")
    trusting = {**running.environment, "NEO4J_URI": uri, "SSL_CERT_FILE": str(certificate)}
    return lambda name: {**trusting, "HEAPGRAPH_HOME": str(tmp_path / name), "LOGNAME": name}


def worker(path, count):
    heap = Heap(0x790000000000 + (count << 24))
    heap.module("Log", heap.array([heap.instance("Entry", memsize=200) for _ in range(count)]))
    path.parent.mkdir(exist_ok=True)
    return heap.write(path)


def test_several_machines_load_at_once_and_a_third_asks(cli, server, machine, tmp_path):
    running, _ = server
    running.query(
        "CREATE (:Dump {name: 'heap'})-[:REFERENCES]->(:Object {dump: 'heap', address: '0x1'}), (:Class {dump: 'heap'})"
    )
    loads = [
        start(
            "load",
            worker(tmp_path / host / "heap.json", count),
            "--tag",
            f"host={host}",
            "--format",
            "json",
            env=machine(f"{host}-home"),
        )
        for host, count in (("web1", 100), ("web2", 900))
    ]
    results = [load.communicate() for load in loads]
    assert [load.returncode for load in loads] == [0, 0], "".join(errors for _, errors in results)
    names = [json.loads(output)[0]["name"] for output, _ in results]

    guest = machine("guest")
    assert {row["name"]: row["tags"] for row in cli.json("dumps", env=guest)} == {
        names[0]: {"host": "web1"},
        names[1]: {"host": "web2"},
    }
    assert cli.json("why", "Entry", names[1], env=guest)["objects"] == 900
    assert "name one" in cli("top", env=guest, status=1).stderr

    cli("drop", *names, env=guest)
    foreign = running.query(
        "MATCH (n) WHERE NOT n:_Heapgraph OPTIONAL MATCH (n)-[r]->() RETURN count(n) AS nodes, count(r) AS edges"
    )
    assert foreign == [{"nodes": 3, "edges": 1}]
    assert running.query("MATCH (n:_Heapgraph) RETURN count(n) AS nodes") == [{"nodes": 1}]


def test_someone_without_the_tables_is_told_who_has_them(cli, machine, tmp_path):
    file = worker(tmp_path / "outline-only.json", 50)
    cli("summary", file, env=machine("owner"))
    assert (
        f"Have them run `heapgraph load {file} --no-redact`"
        in cli("why", "Entry", "outline-only", env=machine("guest"), status=1).stderr
    )
    assert cli.json("why", "Entry", file, env=machine("guest"))["dump"] == "outline-only"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"NEO4J_PASSWORD": "wrong-password"}, "refused the login"),
        ({"NEO4J_DATABASE": "elsewhere"}, "no database named elsewhere"),
        ({"SSL_CERT_FILE": ""}, "not trusted"),
    ],
)
def test_each_failure_has_its_own_message(cli, machine, change, words):
    errors = cli.process("dumps", env=machine("guest") | change, status=1).stderr
    assert words in errors
    assert "wrong-password" not in errors


def test_an_unreachable_server(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"neo4j://127.0.0.1:{closed.getsockname()[1]}"
        assert f"Cannot reach Neo4j at {uri}" in cli("dumps", "--uri", uri, status=1).stderr


def test_a_server_that_is_too_old(cli, machine, monkeypatch):
    monkeypatch.setattr("heapgraph.database.connection.OLDEST_SERVER", (9999, 0))
    assert "Upgrade it" in cli("dumps", env=machine("guest"), status=1).stderr


def test_a_read_only_database(cli, tmp_path):
    with other_server(tmp_path / "server") as running:
        cli("summary", worker(tmp_path / "first.json", 10), env=running.environment)
    with other_server(
        tmp_path / "server", settings={"server.databases.default_to_read_only": "true"}
    ) as running:
        assert cli.json("top", "first", "--by", "class", env=running.environment)[0]["objects"] == 10
        assert (
            "is read-only"
            in cli("load", worker(tmp_path / "second.json", 20), env=running.environment, status=1).stderr
        )


def test_the_size_limit_of_a_hosted_server_is_explained():
    error = Exception("You have exceeded the logical size limit of 200000 nodes in your database")
    error.code = "Neo.ClientError.Transaction.TransactionHookFailed"
    failure = explain(error, Address("neo4j+s://graph.example"), is_managed=False, writing=True)
    assert "is full" in failure.message and "200000 nodes" in failure.message
    assert "managed server" in failure.hint
