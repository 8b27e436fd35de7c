def test_top_retainers(planted):
    rows = [row for row in planted.ask("top-retainers") if row["class"] == "Link"]
    assert [(row["address"], row["retained_objects"], row["path"]) for row in rows] == [
        (planted.chain[-1], len(planted.chain), "History → Link")
    ]


def test_dominated(planted):
    rows = planted.ask("dominated", address=planted.list)
    assert [(row["address"], row["retained_bytes"]) for row in rows] == [
        (each, 140) for each in planted.orders
    ]
    assert [node["label"] for node in rows[0]["path"]["nodes"]] == ["Array", "Order"]


def test_dominator_chain(planted):
    rows = planted.ask("dominator-chain", address=planted.secret)
    assert [(row["distance"], row["label"], row["retained_bytes"]) for row in rows] == [
        (0, "Secret", 40),
        (1, "Box", 940),
        (2, "(global variables)", 940),
    ]
    nearest = planted.ask("dominator-chain", address=planted.chain[0], limit=4)
    assert [row["address"] for row in nearest] == planted.chain[:4]


def test_retained_by_class(planted):
    rows = {row["class"]: row for row in planted.ask("retained-by-class", limit=100)}
    assert rows["Link"]["retained_bytes"] == 40 * len(planted.chain)
    assert (rows["Order"]["objects"], rows["Order"]["retained_bytes"]) == (4, 4120 + 400)
    assert "Garbage" not in rows


def test_retained_set(planted):
    assert planted.ask("retained-set", address=planted.list) == [
        {"class": "String", "objects": 3, "bytes": 300},
        {"class": "Order", "objects": 3, "bytes": 120},
        {"class": "Array", "objects": 1, "bytes": 72},
    ]
    (links,) = planted.ask("retained-set", address=planted.chain[-1])
    assert links["objects"] == len(planted.chain)


def test_accumulation_points(planted):
    rows = {row["address"]: row for row in planted.ask("accumulation-points", limit=500)}
    assert (rows[planted.list]["children"], rows[planted.list]["mostly"]) == (3, "Order")
    assert {planted.large, planted.chain[-1]} <= rows.keys()
    passed_over = {
        planted.heap.named("Orders"),
        planted.heap.named("History"),
        planted.thread,
        planted.chain[-2],
    }
    assert not passed_over & rows.keys()
