"""A user's own Cypher sees the objects, however it is worded, and is told of the dumps that it does not cover."""

import itertools

import pytest

import heapgraph
from heapgraph.queries.reach import reach_of
from support.heaps import Heap

NUMBERS = itertools.count()
REACH = {
    "any dump": [
        "MATCH (o:Object {class: 'Session'}) RETURN count(o)",
        "MATCH (n) RETURN count(n)",
        "MATCH (n) WHERE n.class = 'Session' RETURN n",
        "MATCH (n:_Heapgraph) RETURN n.class",
        "MATCH (n:!Class) RETURN n",
        "MATCH (n:Class|Root) RETURN n",
        "MATCH (n:$($label)) RETURN n",
        "MATCH (o:`Object`) RETURN count(o)",
        "MATCH ()-[r]->() RETURN count(r)",
        "MATCH (a)-[:DOMINATES]->(b) RETURN b",
        "MATCH (a)<-[:OWNS*1..3]-(b) RETURN b",
        "MATCH (n) WHERE elementId(n) = $label RETURN n",
        "MATCH (n:Class) RETURN n.name UNION MATCH (n) RETURN n.name",
        "MATCH (c:Class {dump: $dump}) RETURN COUNT { (o {class: c.name}) }",
        "MATCH (o:Object) WHERE o.dump <> $dump RETURN o",
        "MATCH (o:Object) WHERE o.dump = $dump OR o.bytes > 5 RETURN o",
        "MATCH (d:Dump) MATCH (o:Object {dump: d.name, class: 'Session'}) RETURN o",
        "MATCH (n) SET n.seen = true",
    ],
    "named dumps": [
        "MATCH (o:Object {dump: $dump, class: 'Session'}) RETURN count(o)",
        "MATCH (o {dump: 'heap'}) RETURN o",
        "MATCH (o:Object) WHERE o.dump IN ['a', 'b'] RETURN o.dump",
        "MATCH (a:Object {dump: $dump})-[:REFERENCES]->(b) RETURN b",
        "MATCH (a:Root {dump: $dump})-[:OWNS*1..3]->(b) RETURN b",
    ],
    "no objects": [
        "RETURN 'MATCH (o:Object)' // MATCH (n)",
        "MATCH (c:Class {name: 'Object'}) RETURN c",
        "MATCH (c:Class:_Heapgraph) RETURN count(c)",
        "MATCH (a:DominatorGroup)-[:DOMINATES]->(b) RETURN b",
        "MATCH (a)-[:HOLDS*]->(b) WHERE a:OwnerPath RETURN b",
        "MATCH (n:Note) RETURN n",
        "CREATE (:Note)",
        "SHOW INDEXES",
        "CALL db.labels()",
    ],
}


@pytest.mark.parametrize(("reach", "cypher"), [(key, each) for key in REACH for each in REACH[key]])
def test_what_a_query_can_reach(graph, examples, reach, cypher):
    graph.dump(examples[0])  # which creates the indexes
    plan = graph.database.plan(cypher, {"dump": "heap", "label": "Object"})
    assert reach_of(plan) == reach, plan


@pytest.fixture
def two_files(cli, graph, tmp_path):
    """Of five instances each, of a class that no other dump has. `top` has read both."""
    number = next(NUMBERS)
    name, files = f"Guest{number}", [tmp_path / f"{word}-{number}.json" for word in ("earlier", "later")]
    for at, file in enumerate(files):
        heap = Heap(0x6C0000000000 + (at << 28))
        heap.module("Hotel", heap.array([heap.instance(name) for _ in range(5)]))
        cli("top", heap.write(file))
    yield name, *(file.stem for file in files)
    for file in files:
        graph.drop(file.stem)


def test_the_last_dump_is_covered_and_the_others_are_named(cli, two_files):
    name, earlier, later = two_files
    cypher = f"MATCH (o {{class: '{name}', type: 'OBJECT'}}) RETURN count(o) AS n"
    ran = cli("cypher", cypher, "--format", "csv")
    assert ran.stdout.split() == ["n", "5"]
    warning = ran.stderr.partition("no objects of")[2]
    assert (earlier in warning, later in warning) == (True, False)
    with heapgraph.connect() as graph, pytest.warns(UserWarning, match=f"no objects of .*{earlier}"):
        assert graph.cypher(cypher) == [{"n": 5}]
    cli("load", earlier)
    assert cli.json("cypher", cypher) == [{"n": 10}]


def test_a_dump_that_the_query_names_is_covered_without_a_warning(cli, graph, two_files):
    name, earlier, later = two_files
    ran = cli(
        "cypher",
        f"// who's in?\nMATCH (o:Object {{dump: '{earlier}', class: '{name}'}}) RETURN count(o) AS n",
        "-f",
        "csv",
    )
    assert (ran.stdout.split(), "no objects" in ran.stderr) == (["n", "5"], False)
    assert not graph.dump(later).info.has_objects


def test_a_query_file_is_covered_too(cli, two_files, tmp_path):
    (tmp_path / "own.cypher").write_text(
        f"// question: How many?\nMATCH (o {{class: '{two_files[0]}', type: 'OBJECT'}}) RETURN count(o) AS n"
    )
    assert cli.json("query", tmp_path / "own.cypher") == [{"n": 5}]


def test_browser_has_the_objects_for_what_is_typed_next(cli, graph, two_files):
    _, earlier, later = two_files
    assert earlier in cli("browser", "RETURN 1", "--no-open").stderr
    assert graph.dump(later).info.has_objects
