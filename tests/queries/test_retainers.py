import pytest

from heapgraph import NotFoundError
from heapgraph.api.retention import retention_path


def addresses(path):
    return [node.get("address", node["label"]) for node in path["nodes"]]


def texts(rows):
    return [retention_path(row["path"], 1, 0).text for row in rows]


def test_referrers(planted):
    rows = planted.ask("referrers", address=planted.secret)
    assert [(row["class"], row["fallback"], row["reachable"]) for row in rows] == [
        ("Box", False, True),
        ("Garbage", False, False),
        ("(constant cache)", True, True),
    ]


def test_references(planted):
    rows = planted.ask("references", address=planted.list)
    assert [(row["address"], row["via"]) for row in rows] == [
        (planted.shared, "[3]"),
        *((order, f"[{index}]") for index, order in enumerate(planted.orders)),
    ]


def test_owner_path(planted):
    assert texts(planted.ask("owner-path", address=planted.notes[1])) == [
        "Orders → Array[1] → Order → String"
    ]


def test_other_holders(planted):
    rows = planted.ask("other-holders", address=planted.shared)
    assert [row["address"] for row in rows] == [planted.entry]
    assert texts(rows) == ["Audit → Trail → Log → Entry"]


def test_class_paths(planted):
    (row,) = planted.ask("class-paths", **{"class": "Order"})
    assert (row["objects"], row["bytes"], addresses(row["path"])[-1]) == (4, 4120, planted.shared)


def test_site_paths(planted):
    rows = planted.ask("site-paths", site="order.rb:9")
    assert [(row["class"], row["objects"], row["bytes"]) for row in rows] == [("String", 4, 400)]
    assert texts(rows) == ["Orders → Array[3] → Order → String"]


def test_shortest_path(planted):
    rows = planted.ask("shortest-path", address=planted.shared)
    assert [(row["root"], row["steps"]) for row in rows] == [("(global variables)", 3), ("(VM)", 4)]
    assert addresses(rows[0]["path"]) == ["(global variables)", planted.log, planted.entry, planted.shared]
    assert planted.ask("shortest-path", address=planted.garbage) == []


def test_a_path_through_a_cache_is_marked_and_comes_last(planted):
    rows = planted.ask("shortest-path", address=planted.secret)
    assert [(row["root"], row["fallback"]) for row in rows] == [("(global variables)", False), ("(VM)", True)]


def test_path_avoiding(planted):
    def without(address, **avoided):
        (row,) = planted.ask("path-avoiding", address=address, **avoided)
        return row["held"], row["fallback"], row["path"] and addresses(row["path"])[-2]

    assert without(planted.shared, avoid=planted.entry) == (True, False, planted.list)
    assert without(planted.shared, avoid_class="Array") == (True, False, planted.entry)
    assert without(planted.shared, avoid=planted.list, avoid_class="Log") == (False, None, None)
    assert without(planted.shared, also_avoid=[planted.list, planted.log]) == (False, None, None)
    assert without(planted.secret, avoid=planted.box) == (True, True, planted.cache)
    assert without(planted.orders[0], avoid_class="Order") == (True, False, planted.list)


def test_a_core_class_stays_held_although_the_graph_omits_the_edges_to_it(planted):
    named = planted.heap.named
    (row,) = planted.ask("path-avoiding", address=named("String"), avoid=named("Object"))
    assert row["held"]


def test_distinct_paths(planted):
    rows = planted.ask("distinct-paths", address=planted.notes[3])
    assert texts(rows) == [
        "Orders → Array[3] → Order → String",
        "Audit → Trail → Log → Entry → Order → String",
    ]
    assert [row["joins_at"] for row in rows] == [None, planted.shared]
    assert texts(planted.ask("distinct-paths", address=planted.parent)) == ["Family → Parent"]


def test_top_paths(planted):
    rows = planted.ask("top-paths", limit=2)
    assert [(row["retained_bytes"], addresses(row["path"])[-1]) for row in rows] == [
        (200_040, planted.large),
        (40 * len(planted.chain), planted.chain[-1]),
    ]


def test_several_holders(planted):
    rows = planted.ask("several-holders")
    assert [(row["class"], row["holders"]) for row in rows] == [("String", 2), ("Order", 2), ("Log", 2)]
    (order,) = planted.ask("several-holders", **{"class": "Order"})
    assert order["held_by"] == [f"Array {planted.list}", f"Entry {planted.entry}"]


def test_threads(planted):
    assert [(row["address"], row["retained_bytes"], row["holds"]) for row in planted.ask("threads")] == [
        (planted.thread, 7080, [f"Request {planted.local}"]),
        (planted.fiber, 3040, [f"Buffer {planted.buffer}"]),
    ]


def test_closures(planted):
    (row,) = planted.ask("closures")
    assert (row["site"], row["closures"], row["retained_bytes"]) == ("/app/hooks.rb:3", 2, 1100 + 6 * 40)
    assert (row["address"], row["holds"]) == (planted.procs[1], [f"Page {planted.captured[1]}"])


def test_globals(planted):
    assert [
        (row["address"], row["retained_bytes"], row["only_holder"]) for row in planted.ask("globals")
    ] == [
        (planted.box, 940, True),
        (planted.log, 80, False),
    ]


def test_the_end_of_a_long_chain_is_still_held(planted):
    (shortest,) = planted.ask("shortest-path", address=planted.chain[0])
    assert (shortest["steps"], shortest["path"]) == (len(planted.chain) + 2, None)
    assert planted.ask("path-avoiding", address=planted.chain[0])[0]["held"]
    assert not planted.ask("path-avoiding", address=planted.chain[0], avoid=planted.chain[1000])[0]["held"]
    assert planted.ask("other-holders", address=planted.chain[0]) == []
    assert texts(planted.ask("distinct-paths", address=planted.chain[0])) == [
        "History → Link → (2,498 more steps) → Link"
    ]


@pytest.mark.parametrize(
    ("query", "parameters", "message"),
    [
        ("referrers", {"address": "0x10"}, "no object at 0x10"),
        ("shortest-path", {"address": "0x10"}, "no object at 0x10"),
        ("class-paths", {"class": "Odrer"}, "no instance of a class named Odrer"),
        ("site-paths", {"site": "rder.rb:9"}, "no object from rder.rb:9"),
    ],
)
def test_what_is_not_in_the_dump_does_not_look_unheld(planted, query, parameters, message):
    with pytest.raises(NotFoundError, match=message):
        planted.ask(query, **parameters)


def test_a_mistyped_object_to_avoid_is_refused(planted):
    with pytest.raises(NotFoundError, match="no object at 0x10"):
        planted.ask("path-avoiding", address=planted.shared, avoid="0x10")
