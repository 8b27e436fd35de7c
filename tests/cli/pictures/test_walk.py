"""`walk` on one heap that has every awkward shape, each in a corner of its own."""

import gzip
import json
from types import SimpleNamespace

import pytest

from heapgraph.api.walk import search, walk
from support.heaps import Heap

LINKS, ORDERS, PLUGINS = 3000, 400, 200


@pytest.fixture(scope="module")
def shapes(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    heap = Heap(base=0x7A1000000000)
    at = SimpleNamespace()

    at.session = heap.instance("Session")
    at.store = heap.instance("Store", heap.hash({"alice": at.session}))
    at.app = heap.module("App", at.store)
    heap.roots["global_tbl"] = [heap.array([at.session])]
    heap.roots["machine_context"] = [at.session]
    heap.instance("Litter", at.session)
    heap.refer(at.store, heap.instance("Child", at.store))

    at.ping = heap.instance("Ping")
    at.pong = heap.instance("Pong", at.ping)
    heap.refer(at.ping, at.pong)
    heap.module("Table", at.ping)
    at.lost = heap.instance("Lost")
    heap.refer(at.lost, heap.instance("Found", at.lost))
    at.stacked = heap.instance("Stacked")
    heap.roots["machine_context"].append(at.stacked)

    links = [heap.instance("Link")]
    for _ in range(LINKS - 1):
        links.append(heap.instance("Link", links[-1]))
    heap.module("Chain", links[-1])
    at.links = links

    at.config = heap.instance("Config")
    at.orders = [heap.instance("Order", at.config) for _ in range(ORDERS)]
    heap.module("Orders", heap.array([heap.instance("Envelope", order) for order in at.orders]))
    heap.module("Settings", at.config)
    at.order_class = heap.named("Order")

    at.registry = heap.instance("Registry")
    heap.module("Plugins", heap.array([heap.add("CLASS", [at.registry]) for _ in range(PLUGINS)]))
    at.logger = heap.instance("Logger")
    for letter in "ABCDEFGHIJKLMNOPQRST":
        heap.module(f"Uses{letter}", at.logger)

    at.before = heap.write(folder / "walk-before.json")
    at.text = heap.string("a new string")
    at.visitors = [heap.instance("Visitor") for _ in range(7)]
    heap.module("App", heap.array([*at.visitors, at.text]))
    at.dump = graph.load(heap.write(folder / "walk-after.json"))
    at.lines = lambda addresses: "".join(json.dumps(heap.records[each]) + "\n" for each in addresses)
    return at


def edges(result):
    labels = {node.id: node.label for node in result.nodes}
    return {(labels[edge.source], labels[edge.target]): edge for edge in result.edges}


def counts(result):
    return {node.label: node.count for node in result.nodes}


def test_steps_over_containers_to_classes_and_roots(shapes):
    result = walk(shapes.dump, address=shapes.session)

    found = edges(result)
    assert set(found) == {("Store", "Session"), ("App", "Store"), ("(global variables)", "Session")}
    assert [step["class"] for step in found["Store", "Session"].through] == ["Hash"]
    assert (found["Store", "Session"].hidden, found["App", "Store"].hidden) == (1, 0)
    assert found["Store", "Session"].owner
    assert not found["(global variables)", "Session"].owner
    assert {node.label: (node.kind, node.address) for node in result.nodes} == {
        "Session": ("object", shapes.session),
        "Store": ("object", shapes.store),
        "App": ("module", shapes.app),
        "(global variables)": ("root", None),
    }
    assert result.left_out == [
        "Edges from what only their own target keeps alive: 1.",
        "References from VM caches, stack scans and garbage: 2.",
    ]


def test_cycles_end(shapes):
    assert set(edges(walk(shapes.dump, address=shapes.ping))) == {
        ("Table", "Ping"),
        ("Pong", "Ping"),
        ("Ping", "Pong"),
    }
    garbage = walk(shapes.dump, address=shapes.lost)
    assert set(edges(garbage)) == {("Lost", "Found"), ("Found", "Lost")}
    assert not any(node.reachable for node in garbage.nodes)


def test_a_stack_scan_shows_if_nothing_else_holds(shapes):
    assert edges(walk(shapes.dump, address=shapes.stacked))["(machine stack)", "Stacked"].fallback


def test_a_long_chain_is_one_edge(shapes):
    result = walk(shapes.dump, address=shapes.links[0])

    assert [node.address for node in result.nodes[:2]] == [shapes.links[0], shapes.links[-1]]
    assert edges(result)["Link", "Link"].hidden == LINKS - 2
    assert ("Chain", "Link") in edges(result)
    assert f"{LINKS - 2:,}" in result.left_out[0]


def test_links_that_hold_each_other_are_not_added_up(shapes, tmp_path):
    (tmp_path / "links.json").write_text(shapes.lines(shapes.links[:1000]))

    start = walk(shapes.dump, objects=tmp_path / "links.json").nodes[0]

    assert (start.count, start.retained_bytes, start.nested) == (1000, 40_000, True)


def test_like_siblings_are_one_counted_node(shapes):
    result = walk(shapes.dump, address=shapes.config)

    assert counts(result) == {"Config": 1, "Order": ORDERS, "Envelope": ORDERS, "Orders": 1, "Settings": 1}
    assert {node.label: node.retained_bytes for node in result.nodes}["Envelope"] == ORDERS * 80
    assert not result.left_out
    assert not any(node.at_least for node in result.nodes)


def test_anonymous_classes_merge_and_lead_on_to_their_owner(shapes):
    result = walk(shapes.dump, address=shapes.registry)

    assert [node.count for node in result.nodes] == [1, PLUGINS, 1]
    assert result.nodes[-1].label == "Plugins"


def test_a_walk_over_budget_says_so_and_still_finds_the_owner(shapes, monkeypatch):
    monkeypatch.setattr(search, "_REFERENCES_PER_STEP", 100)
    monkeypatch.setattr(search, "_OBJECTS_PER_STEP", 30)

    result = walk(shapes.dump, address=shapes.config)

    nodes = {node.label: node for node in result.nodes}
    assert nodes["Config"].unlisted_referrers == ORDERS + 1 - 100
    assert nodes["Order"].at_least
    assert nodes["Envelope"].at_least
    assert {("Settings", "Config"), ("Orders", "Envelope")} <= set(edges(result))
    assert any("not looked at" in sentence for sentence in result.left_out)
    assert any("not followed" in sentence for sentence in result.left_out)
    assert walk(shapes.dump, address=shapes.order_class).nodes[0].unlisted_referrers == ORDERS + 1 - 100


def test_the_limit_keeps_the_owner_and_counts_the_rest(shapes):
    result = walk(shapes.dump, address=shapes.logger, limit=5)

    assert len(result.nodes) == 5
    assert result.nodes[0].unlisted_referrers == 16
    assert sum(edge.owner for edge in result.edges) == 1
    assert result.left_out == ["Nodes beyond --limit: 16."]


def test_since_starts_from_the_new_objects(shapes, cli):
    def starts(*flags):
        data = cli.json("walk", shapes.dump.name, "--since", shapes.before, *flags)
        return {node["class"]: node["count"] for node in data["nodes"] if node["is_start"]}, data

    plain, data = starts()
    assert plain == {"Visitor": 7, "Class": 1}
    assert data["estimate"]
    assert "2 strings, arrays" in data["left_out"][0]
    assert starts("--all-types")[0] == {"Visitor": 7, "Class": 1, "String": 1, "Array": 1}


def test_a_file_of_lines(shapes, tmp_path):
    stale = f'{{"address":"{shapes.store}","type":"STRUCT"}}\n{{"address":"0x10","type":"OBJECT"}}\n'
    lines = shapes.lines([*shapes.visitors[:3], shapes.text]) + stale
    (tmp_path / "diff.json.gz").write_bytes(gzip.compress(lines.encode()))

    result = walk(shapes.dump, objects=tmp_path / "diff.json.gz")

    assert counts(result) == {"Visitor": 3, "App": 1}
    assert f"As starting points: 2 that {shapes.dump.name} does not have." in result.left_out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("hello\n", "no line with an address"),
        ('[{"address":"0x10","type":"OBJECT"},{"address":"0x20","type":"OBJECT"}]', "one whole record"),
        ('{"address":"0x10","type":"OBJECT"}', "has none of"),
    ],
)
def test_a_bad_file_is_refused(shapes, cli, tmp_path, content, message):
    if content:
        (tmp_path / "diff.json").write_text(content)
    stderr = cli("walk", shapes.dump.name, "--objects", tmp_path / "diff.json", status=1).stderr
    assert message in " ".join(stderr.split())


def test_a_walk_needs_one_start_that_exists(shapes, cli):
    name = shapes.dump.name
    assert "exactly one" in cli("walk", name, status=2).stderr
    assert "exactly one" in cli("walk", name, "--address", shapes.ping, "--since", name, status=2).stderr
    assert "no object at 0x10" in cli("walk", name, "--address", "0x10", status=1).stderr
    assert "nothing to start from" in cli("walk", name, "--since", name, "-f", "text").stdout


def test_formats(shapes, cli):
    arguments = "walk", shapes.dump.name, "--address", shapes.config

    dot = cli(*arguments).stdout
    assert dot.startswith("digraph")
    assert rf"Config\n{shapes.config}" in dot
    assert f"{ORDERS} × Order" in dot
    assert "style=dotted" in dot
    assert cli(*arguments).stdout == dot
    assert f"    ← {ORDERS} × Envelope" in cli(*arguments, "-f", "text").stdout
    header, *rows = cli(*arguments, "-f", "csv").stdout.splitlines()
    assert header == "address,label,count,retained_bytes,holder,holder_label,via,hidden"
    assert [row.split(",")[1] for row in rows] == [
        "Config",
        "Config",
        "Order",
        "Settings",
        "Envelope",
        "Orders",
    ]
