"""The pictures of `why`, `top`, `leaks` and a query, on a leak with two holders."""

import re

import pytest

from heapgraph.api.dominators import dominator_tree
from heapgraph.cli.render.pictures import leak_renderers, picture_renderers
from support.heaps import Heap
from support.outside import program


@pytest.fixture(scope="module")
def dumps(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    loaded = []
    for number in (1, 2, 3):
        heap = Heap(base=0x7A2000000000)
        by_id, online, log = heap.array([]), heap.array([]), heap.string("x", memsize=0)
        heap.module("Accounts", by_id)
        heap.module("Presence", online)
        heap.module("Shelf", heap.array([heap.instance("Book", memsize=1000) for _ in range(50)]))
        heap.module("Log", log)
        heap.records[log] |= {"bytesize": 20_000 * number, "memsize": 20_000 * number}
        logins = [heap.instance("Login", memsize=400, file="app/in.rb", line=7) for _ in range(100 * number)]
        for holder in (by_id, online):
            heap.records[holder] |= {"references": logins, "length": len(logins)}
        loaded.append(graph.dump(heap.write(folder / f"pictured-{number}.json")))
    return loaded


def arrows(dot):
    """Each as the first lines of its two boxes."""
    names = dict(re.findall(r'\t(n\d+) \[label="(.*?)\\n', dot))
    return {(names[start], names[end]) for start, end in re.findall(r"(n\d+) -> (n\d+)", dot)}


def test_leaks(graph, dumps):
    dot = leak_renderers(graph.leaks(*dumps))["dot"]()

    assert arrows(dot) == {
        ("Accounts", "Array of 300"),
        ("Presence", "Array of 300"),
        ("Array of 300", "300 × Login, 120 KB"),
        ("300 × Login, 120 KB", "allocated at"),
        ("Log", "String of 60,000 bytes"),
    }
    assert dot.count("holds 300") == 2
    assert r"+100 Login per interval\n100 → 200 → 300\n" in dot
    assert "app/in.rb:7" in dot


def test_leaks_of_one_dump(graph, dumps):
    dot = leak_renderers(graph.leaks(dumps[-1]))["dot"]()

    assert "Verdict unknown" in dot
    assert "300 × Login" in dot


def test_why(cli, dumps):
    assert arrows(cli("why", "Login", dumps[-1].name, "-f", "dot").stdout) == {
        ("Accounts", "Array of 300"),
        ("Array of 300", "300 × Login"),
        ("Presence", "Array"),
        ("Array", "300 × Login"),
    }


def test_dominator_tree(cli, dumps):
    found = arrows(cli("top", dumps[-1].name, "-f", "dot").stdout)

    assert {("module Shelf", "Array"), ("Array", "50 × Book"), ("class Object", "300 × Login")} <= found
    assert "no picture" in cli("top", dumps[-1].name, "-f", "dot", "--by", "class", status=2).stderr


def test_a_cut_tree_is_still_a_tree_and_says_what_is_missing(cli, dumps):
    tree = dominator_tree(dumps[-1], limit=4)

    assert [(group["label"], group["parent"]) for group in tree.groups] == [
        ("(all)", None),
        ("(VM)", 0),
        ("class Object", 1),
        ("Login", 2),
    ]
    assert tree.groups[0]["retained_bytes"] == tree.bytes
    assert "Left out: 111 KB" in cli("top", dumps[-1].name, "-f", "dot", "-n", 4).stdout


def test_the_paths_of_a_query(dumps):
    dot = picture_renderers(dumps[-1].query("class-paths", **{"class": "Book"}))["dot"]()

    assert arrows(dot) == {("Shelf", "Array"), ("Array", "Book")}


def test_the_extension_picks_the_format(cli, dumps, tmp_path):
    program("dot")
    cli("why", "Book", dumps[-1].name, "-o", tmp_path / "why.svg")

    assert "50 × Book</text>" in (tmp_path / "why.svg").read_text()
