"""A question that the tables answer starts no server, and the server has the dump when it is next asked."""

import json
import shutil

import pytest

import heapgraph
from heapgraph.database.managed import ManagedServer, disk_space
from heapgraph.loader.store.names import default_names
from support.commands import Cli
from support.heaps import Heap


def till(path, receipts):
    heap = Heap(0x6B0000000000)
    heap.module("Till", heap.array([heap.instance("Receipt", memsize=200) for _ in range(receipts)]))
    return heap.write(path)


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    ManagedServer(tmp_path / "home").stop()


def assert_answered_without_server(cli, first, second):
    why = cli.json("why", "Receipt", second)
    table, receipt = (step["address"] for step in why["paths"][0]["steps"][-2:])
    assert why["objects"] == 50
    assert cli.json("show", receipt, second)["class"] == "Receipt"
    assert cli.json("whatif", second, "--clear", table)["freed_objects"] == 50
    assert cli.json("walk", second, "--address", receipt)["nodes"]
    assert cli.json("top", first, "--by", "class")[0]["objects"] == 30
    assert cli.json("diff", first, second, "--by", "object", "--class", "Receipt")
    assert not heapgraph.server_status().running


def test_tables_answer_before_and_after_the_server_has_the_dumps(own_home, tmp_path, monkeypatch):
    cli, files = Cli(), (till(tmp_path / "1.json", 30), till(tmp_path / "2.json", 50))
    assert_answered_without_server(cli, *files)
    assert cli.json("why", "Receipt")["dump"] == "2"
    assert not heapgraph.server_status().running

    with heapgraph.connect() as graph:
        early = graph.dump(till(tmp_path / "3.json", 70))
        assert early.why("Receipt").objects == 70
        assert [dump.name for dump in graph.dumps()] == ["2", "1", "3"]
        assert len(early.query("instances", limit=100, **{"class": "Receipt"})) == 70
        assert early.show(early.top()[0]["address"]).retained_objects > 70  # its tables have moved meanwhile

    # A dump that the server has no space for still answers from its tables, and can be dropped.
    cli("top", till(tmp_path / "4.json", 90))
    with monkeypatch.context() as patch:
        patch.setattr(disk_space, "RESERVE_BYTES", 1 << 60)
        assert "4 is not in Neo4j yet" in cli("dumps").stderr
        assert "not enough space" in cli("flamegraph", "4", status=1).stderr
        assert cli.json("why", "Receipt", "4")["objects"] == 90
        with heapgraph.connect() as graph:
            graph.drop("4")
    cli("drop", "3")
    assert [dump["name"] for dump in cli.json("dumps")] == ["2", "1"]
    assert len(list(own_home.glob("tables/*/*/catalog.json"))) == 4  # two dumps, and the link to each

    heapgraph.stop_server()
    assert_answered_without_server(cli, "1", "2")


def test_a_later_question_imports_neither_the_compiler_nor_the_driver(own_home, tmp_path):
    cli, file = Cli(), till(tmp_path / "1.json", 30)
    cli("top", file)
    imports = cli.process("why", "Receipt", file, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert {"numpy", "numba", "neo4j"} & set(imports) == {"numpy"}


def test_a_file_whose_tables_were_deleted_is_parsed_again(own_home, tmp_path):
    cli, file = Cli(), till(tmp_path / "1.json", 30)
    cli("top", file)
    shutil.rmtree(own_home / "tables")
    assert cli.json("why", "Receipt", file)["objects"] == 30


@pytest.mark.parametrize(
    ("command", "file", "name"),
    [
        ("puma 6.4.0 (tcp://0.0.0.0:3000) [shop]", "42/1.json", "puma-42-1"),
        ("/usr/bin/ruby3.1 -I lib --yjit bin/till.rb --token x", "42/round-2/1.json", "till-42-round-2-1"),
        ("bundle exec sidekiq -q mail", "42/3.json", "sidekiq-42-3"),
        ("ruby -e secret", "42/1.json", "ruby-42-1"),
        ("", "42/1.json", "42-1"),
        (None, "42/round-2/1.json", "42-round-2-1"),
        (None, "42/1.json", "1"),
    ],
)
def test_a_hunts_dump_is_named_after_its_process(tmp_path, command, file, name):
    (tmp_path / "42").mkdir()
    if command is not None:
        start = {"kind": "start", "time": 0, "format": 1, "pid": 42, "command": command}
        (tmp_path / "42" / "timeline.jsonl").write_text(json.dumps(start) + "\n")
    assert next(default_names(tmp_path / file)) == name
