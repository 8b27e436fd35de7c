"""`why`, `show`, `top` and `summary` on one heap whose every figure is known."""

import csv
import io
from types import SimpleNamespace

import pytest

from support.heaps import Heap

GEM = "/usr/lib/ruby/gems/3.1.0/gems/net-http-0.4.1/lib/net/http.rb"


@pytest.fixture(scope="module")
def known(graph, tmp_path_factory):
    heap = Heap(0x730000000000)
    body = heap.string("b" * 960, file=GEM, line=9, generation=4)
    first = heap.instance("Shop::Order", body, file="app/order.rb", line=7, method="new", generation=2)
    others = [heap.instance("Shop::Order", file="app/order.rb", line=7, generation=3) for _ in range(3)]
    orders = heap.array([first, *others[:2]])
    heap.module("Shop", orders)
    heap.module("Audit", heap.array([others[2], others[0]]))
    last = link = heap.instance("Link")
    for _ in range(499):
        link = heap.instance("Link", link)
    heap.module("History", link)
    garbage = heap.instance("Garbage")
    anonymous = heap.add("CLASS", superclass=heap.named("Shop::Order"))
    singleton = heap.add("CLASS", singleton=True, superclass=heap.named("Link"), real_class_name="Link")
    odd = [heap.add("OBJECT", **{"class": address}) for address in (anonymous, singleton)]
    heap.roots["global_tbl"] = odd
    name = graph.load(heap.write(tmp_path_factory.mktemp("known") / "known-answers.json")).name
    return SimpleNamespace(**locals())


def test_why_an_address(cli, known):
    answer = cli.json("why", known.body.upper().replace("0X", "0x000"), known.name)
    assert (answer["retained_bytes"], answer["retained_objects"]) == (1000, 1)
    (path,) = answer["paths"]
    assert path["text"] == "Shop → Array[0] → Shop::Order → String"
    assert [(step["address"], step["class"], step["via"]) for step in path["steps"][1:]] == [
        (known.orders, "Array", None),
        (known.first, "Shop::Order", "[0]"),
        (known.body, "String", None),
    ]


def test_why_a_class_merges_paths(cli, known):
    answer = cli.json("why", "Order", known.name)
    assert (answer["class"], answer["objects"], answer["retained_bytes"]) == ("Shop::Order", 4, 1160)
    assert sorted((path["count"], path["steps"][0]["label"]) for path in answer["paths"]) == [
        (2, "Audit"),
        (2, "Shop"),
    ]
    assert cli.json("why", "Shop::Order", known.name, "--limit", "1")["other_objects"] == 2


def test_why_a_class_says_so_in_a_sentence(cli, known):
    lines = cli("why", "Order", known.name).stdout.splitlines()
    assert lines[0] == "4 instances of Shop::Order retain 1.2 KB in 5 objects"
    assert lines[2].startswith("2 held by  ")


def test_query_takes_a_limit_like_other_commands(cli, known):
    assert [row["class"] for row in cli.json("query", "top-classes", known.name, "-n", 1)] == ["Link"]


def test_why_names_the_other_holders(cli, known):
    assert "also held by  Shop → Array" in cli("why", known.others[0], known.name).stdout


def test_a_long_chain_folds_into_one_line(cli, known):
    assert (
        cli.json("why", known.last, known.name)["paths"][0]["text"]
        == "History → Link → (498 more steps) → Link"
    )
    assert len(cli("why", known.last, known.name).stdout.splitlines()) < 12


def test_why_says_that_garbage_is_garbage(cli, known):
    assert cli.json("why", known.garbage, known.name)["paths"][0]["text"] == "(unreachable) → Garbage"
    assert "No GC root reaches it" in cli("why", "Garbage", known.name).stdout


def test_why_a_module_is_about_the_module(cli, known):
    assert cli.json("why", "History", known.name)["retained_objects"] == 501


def test_an_object_keeps_its_class_alive(cli, known):
    paths = [
        cli.json("why", address, known.name)["paths"][0]["text"]
        for address in (known.anonymous, known.singleton)
    ]
    assert paths == [
        "(global variables) → #<Shop::Order subclass>.class → #<Shop::Order subclass>",
        "(global variables) → Link.class → #<Class:#<Link>>",
    ]


@pytest.mark.parametrize(
    ("target", "words"), [("0x1234", "no object at 0x1234"), ("shop::ord", "Did you mean Shop::Order,")]
)
def test_why_something_that_is_not_there(cli, known, target, words):
    assert words in cli("why", target, known.name, status=1).stderr


def test_show(cli, known):
    shown = cli.json("show", known.first, known.name)
    assert (shown["class"], shown["bytes"], shown["retained_bytes"]) == ("Shop::Order", 40, 1040)
    assert (shown["site"], shown["method"], shown["generation"]) == ("app/order.rb:7", "new", 2)
    assert shown["dominator"]["address"] == known.orders
    assert {row["label"]: row["via"] for row in shown["references"]} == {
        "String": None,
        "Shop::Order": ".class",
    }
    assert [(row["address"], row["via"]) for row in shown["referrers"]] == [(known.orders, "[0]")]
    assert "app/order.rb:7 in new" in cli("show", known.first, known.name).stdout


@pytest.mark.parametrize(
    ("by", "first", "second"),
    [
        ("class", {"class": "Link", "objects": 501, "bytes": 20_040}, {"class": "String", "bytes": 1000}),
        ("site", {"site": f"{GEM}:9", "bytes": 1000}, {"site": "app/order.rb:7", "objects": 4}),
        ("file", {"file": GEM}, {"file": "app/order.rb", "bytes": 160}),
        ("gem", {"gem": "net-http"}, {"gem": "(application)", "objects": 4}),
        ("generation", {"generation": 4}, {"generation": 3, "objects": 3}),
    ],
)
def test_top(cli, known, by, first, second):
    rows = cli.json("top", known.name, "--by", by)
    assert first.items() <= rows[0].items()
    assert second.items() <= rows[1].items()


def test_top_retainers_lists_a_chain_once(cli, known):
    rows = [row for row in cli.json("top", known.name, "-n", "500") if row["path"].startswith("History")]
    assert [(row["path"], row["retained_bytes"]) for row in rows] == [
        ("History", 20_040),
        ("History → Link", 20_000),
    ]


def test_summary(cli, known):
    summary = cli.json("summary", known.name)
    assert (
        summary["objects"] - summary["reachable_objects"],
        summary["bytes"] - summary["reachable_bytes"],
    ) == (1, 40)
    assert summary["objects"] == len(known.heap.records)


@pytest.mark.parametrize("command", ["summary", "top", "why", "show"])
def test_the_extension_implies_the_format(cli, known, tmp_path, command):
    arguments = [command, *[known.first] * (command in ("why", "show")), known.name]
    assert cli(*arguments, "-o", tmp_path / "out.csv").stdout == ""
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert rows
    assert all(None not in row and None not in row.values() for row in rows)
    assert (tmp_path / "out.csv").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "arguments", [("--format", "yaml"), ("-o", "out.html"), ("-o", "no/such/out.txt"), ("--by", "colour")]
)
def test_usage_mistakes_exit_with_two(cli, known, arguments):
    cli("top", known.name, *arguments, status=2)
