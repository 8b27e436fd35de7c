"""Loading, naming and dropping dumps."""

import gzip
import itertools
import json
import stat

import pytest

from heapgraph.database.schema import FORMAT_VERSION
from support.heaps import Heap
from support.homes import start

_bases = itertools.count(0x750000000000, 1 << 32)


def small(path):
    heap = Heap(next(_bases))
    heap.module("Kept", heap.array([heap.instance("Thing") for _ in range(3)]))
    path.parent.mkdir(exist_ok=True)
    return heap.write(path)


def nodes_of(graph, name):
    cypher = "MATCH (n:_Heapgraph) WHERE n.dump = $name OR n.name = $name RETURN count(n) AS nodes"
    return graph.database.read(cypher, {"name": name})[0]["nodes"]


def test_loading_the_same_content_again_changes_nothing(cli, graph, tmp_path):
    file = small(tmp_path / "twice.json")
    assert cli.json("load", file)[0]["new"]
    before = nodes_of(graph, "twice")
    (tmp_path / "copy.json.gz").write_bytes(gzip.compress(file.read_bytes()))
    assert [(row["name"], row["new"]) for row in cli.json("load", file, tmp_path / "copy.json.gz")] == [
        ("twice", False)
    ] * 2
    assert nodes_of(graph, "twice") == before


def test_one_file_name_in_several_folders(cli, tmp_path):
    files = [small(tmp_path / folder / "worker.json") for folder in ("web1", "web2")]
    assert [row["name"] for row in cli.json("load", *files)] == ["worker", "web2-worker"]
    assert cli.json("summary", small(files[1]))["name"] == "web2-worker-2"


def test_a_name_in_use_is_never_overwritten(cli, tmp_path):
    first = small(tmp_path / "a.json")
    cli("load", first, "--name", "taken")
    assert (
        "belongs to another dump"
        in cli("load", small(tmp_path / "b.json"), "--name", "taken", status=1).stderr
    )
    assert cli.json("summary", first)["name"] == "taken"


def test_a_second_name_and_tags_are_added_to_the_loaded_dump(cli, tmp_path):
    file = small(tmp_path / "aliased.json")
    cli("load", file, "--tag", "host=web1")
    cli("load", file, "--name", "second-name", "--tag", "release=4=2")
    summary = cli.json("summary", "second-name")
    assert (summary["name"], summary["tags"]) == ("aliased", {"host": "web1", "release": "4=2"})
    cli("drop", "second-name")
    assert cli.json("load", small(file), "--name", "second-name")[0]["name"] == "second-name"


def test_objects_are_added_when_needed_even_if_the_file_is_gone(cli, tmp_path):
    file = small(tmp_path / "lazy.json")
    assert cli.json("summary", file)["levels"] == ["outline"]
    file.unlink()
    assert cli.json("why", "Thing")["objects"] == 3
    assert cli.json("summary", "lazy")["levels"] == ["outline"]
    assert len(cli.json("query", "instances", "lazy", "-p", "class=Thing")) == 3
    assert cli.json("summary", "lazy")["levels"] == ["outline", "objects"]


def test_tables_are_private_and_drop_removes_everything(cli, graph, home, tmp_path):
    folder = graph.load(small(tmp_path / "dropped.json")).tables().folder
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}
    cli("drop", "dropped")
    assert (nodes_of(graph, "dropped"), folder.exists()) == (0, False)
    assert "no file or loaded dump named dropped" in cli("drop", "dropped", status=1).stderr


def test_several_loads_and_queries_at_once(graph, tmp_path):
    same, *others = (small(tmp_path / folder / "racing.json") for folder in "abc")
    processes = [start("why", "Thing", file, "--format", "json") for file in (same, same, *others)]
    answers = [json.loads(process.communicate()[0]) for process in processes]
    assert [answer["objects"] for answer in answers] == [3] * 4
    assert answers[0]["dump"] == answers[1]["dump"]
    assert len({nodes_of(graph, answer["dump"]) for answer in answers}) == 1
    assert len({answer["dump"] for answer in answers}) == 3


def test_a_newer_store_is_refused(cli, graph, examples):
    graph.dump(examples[0])
    graph.cypher("MATCH (s:HeapgraphStore) SET s.format = s.format + 1", write=True)
    try:
        for arguments in (["dumps"], ["load", examples[0]], ["cypher", "RETURN 1"]):
            assert f"store format {FORMAT_VERSION + 1}" in cli(*arguments, status=1).stderr
    finally:
        graph.cypher("MATCH (s:HeapgraphStore) SET s.format = s.format - 1", write=True)


def test_cypher_is_read_only_unless_asked(cli):
    assert "--write" in cli("cypher", "CREATE (:Note)", status=1).stderr
    assert cli.json("cypher", "CREATE (n:Note) DELETE n RETURN $n + 1 AS sum", "--write", "-p", "n=2") == [
        {"sum": 3}
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            [
                "UNWIND range(1, 1000000) AS a UNWIND range(1, 1000000) AS b RETURN sum(a % b)",
                "--timeout",
                "0.2",
            ],
            "out of time",
        ),
        (["RETRUN 1"], "Invalid input"),
    ],
)
def test_a_query_that_fails(cli, arguments, words):
    assert words in cli("cypher", *arguments, status=1).stderr


def test_cypher_loads_what_it_needs_of_the_dump_that_it_is_given(cli, tmp_path):
    cypher = "MATCH (o:Object {dump: $dump, class: 'Thing'}) RETURN count(o) AS things"
    assert cli.json("cypher", cypher, "-p", f"dump={small(tmp_path / 'asked.json')}") == [{"things": 3}]
    assert "no file or loaded dump" in cli("cypher", cypher, "-p", "dump=misspelt", status=1).stderr
