"""`query` and `queries`, and the user's own files."""

import re

import pytest

from heapgraph import QueryError
from heapgraph.queries import catalog
from support.heaps import Heap

MINE = """\
// question: How many
//   instances are there?
// param: dump dump - The dump.
// param: class class = Cart - The class.
MATCH (object:Object {dump: $dump, class: $class}) RETURN count(*) AS objects;
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAPGRAPH_QUERIES", str(tmp_path))
    return tmp_path


def test_a_file_in_the_users_folder_is_a_query(cli, examples, folder):
    (folder / "team").mkdir()
    (folder / "team" / "census.cypher").write_text(MINE)
    (listed,) = [row for row in cli.json("queries") if row["name"] == "census"]
    assert (listed["topic"], listed["needs"]) == ("yours", ["objects"])
    assert listed["question"] == "How many instances are there?"
    assert cli.json("query", "census", examples[0]) == [{"objects": 500}]
    assert cli.json("query", folder / "team" / "census.cypher", examples[0], "-p", "class=Product") == [
        {"objects": 2000}
    ]


def test_a_copy_of_a_library_query_runs_beside_the_original(cli, examples, folder):
    source = cli("queries", "top-classes", "--source").stdout
    (folder / "top-classes.cypher").write_text(source.replace("int = 20", "int = 2"))
    original = cli.json("query", "top-classes", examples[0])
    assert len(original) == 20
    assert cli.json("query", "my-top-classes", examples[0]) == original[:2]


def test_a_users_query_cannot_write(cli, graph, folder):
    (folder / "vandal.cypher").write_text("// question: May I?\nCREATE (:Vandal)")
    cli("query", "vandal", status=1)
    assert graph.cypher("MATCH (found:Vandal) RETURN found") == []


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("// question: Q?\n// autor: me", "`autor` is not one of"),
        ("// question: Q?\n// needs: luck", "`needs: luck` is not one of"),
        ("// question: Q?\n// param: n number - N.", "with a type out of"),
        ("// question: Q?\n// param: n int = many - N.", "the default of n must be"),
        ("// returns: one", "needs a `// question:` line"),
    ],
)
def test_a_wrong_header_names_the_file_and_the_fault(folder, header, message):
    (folder / "wrong.cypher").write_text(f"{header}\nRETURN 1 AS one")
    with pytest.raises(QueryError, match=f"wrong.cypher: .*{re.escape(message)}"):
        catalog.find("wrong")


def test_a_broken_file_does_not_hide_the_library(cli, folder):
    (folder / "wrong.cypher").write_text("RETURN 1")
    (folder / "dangling.cypher").symlink_to("gone")
    listed = cli("queries")
    assert "top-classes" in listed.stdout
    assert "wrong.cypher" in listed.stderr
    assert "dangling.cypher" in listed.stderr


@pytest.mark.parametrize(
    "pattern", ["(o:Object)", "(o:`Object`)", "(o:Dump|Root)", "()-[:DOMINATES|OWNS]->()"]
)
def test_cypher_about_objects_has_them_loaded(pattern):
    assert catalog.needs_of(f"MATCH {pattern} RETURN count(*)") == {"objects"}


def test_wrong_names_and_values_are_explained(cli, examples):
    assert "Did you mean referrers" in cli("query", "referers", status=1).stderr
    assert "needs address" in cli("query", "referrers", examples[0], status=2).stderr
    assert (
        "no parameter adress" in cli("query", "referrers", examples[0], "-p", "adress=0x1", status=2).stderr
    )
    assert "whole number" in cli("query", "top-classes", examples[0], "-p", "limit=-1", status=2).stderr


def test_a_printed_query_runs_with_examples_from_the_last_dump(cli, graph, examples):
    graph.load(examples[2], objects=False)
    printed = cli("queries", "dominator-chain")
    assert "example for address" in printed.stderr
    assert graph.cypher(printed.stdout)[0]["label"] == "Product"

    printed = cli("queries", "class-paths", examples[0], "-p", "class=Cart")
    assert [row["objects"] for row in graph.cypher(printed.stdout)] == [500]


def test_a_printed_diff_takes_the_dump_before_the_last(cli, graph, tmp_path):
    heap = Heap(base=0x7A6000000000)
    for number in (1, 2):
        newest = heap.instance("Mail", file="mail.rb", line=1, generation=10 * number)
        heap.module("Inbox", newest)
        graph.load(heap.write(tmp_path / f"library-inbox-{number}.json"), objects=False)
    assert [row["address"] for row in graph.cypher(cli("queries", "new-objects").stdout)] == [newest]


def test_without_a_dump_a_query_is_printed_with_placeholders_and_nothing_starts(cli, graph, tmp_path):
    printed = cli("queries", "referrers", env={"HEAPGRAPH_HOME": str(tmp_path / "home")})
    assert "placeholders" in printed.stderr
    assert not (tmp_path / "home").exists()
    assert graph.cypher(printed.stdout).columns[0] == "address"


def test_paths_are_drawn(cli, examples):
    drawn = cli("query", "class-paths", examples[0], "-p", "class=Cart", "--format", "dot").stdout
    assert drawn.startswith("digraph")
    assert "Checkout" in drawn
    text = cli("queries", "class-paths", examples[0], "-p", "class=Cart").stdout
    assert "Checkout" in cli("cypher", "-", "--format", "dot", stdin=text).stdout
