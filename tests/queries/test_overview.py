def test_dumps(server, planted):
    (row,) = server.query("dumps", name=planted.dump.name)
    records = planted.heap.records.values()
    assert row["dump"]["objects"] == len(records)
    assert row["dump"]["bytes"] == sum(record["memsize"] for record in records)


def test_find_class(planted):
    assert [(row["class"], row["objects"]) for row in planted.ask("find-class", **{"class": "rde"})] == [
        ("Order", 4)
    ]


def test_find_module(planted):
    rows = planted.ask("find-module", name="Report")
    assert {row["address"] for row in rows} == {planted.stale, planted.heap.named("Report")}


def test_why_takes_a_module_from_the_top_level(planted):
    assert planted.dump.why("::Orders").target == planted.heap.named("Orders")


def test_object(planted):
    (row,) = planted.ask("object", address=planted.orders[0])
    assert (row["site"], row["dominator"]["address"]) == ("/app/order.rb:5", planted.list)
    assert (row["references"], row["referrers"]) == (2, 1)


def test_instances(planted):
    rows = planted.ask("instances", limit=2, **{"class": "Order"})
    assert [(row["address"], row["retained_bytes"]) for row in rows] == [
        (planted.shared, 4100),
        (planted.orders[0], 140),
    ]


def test_top_classes(planted):
    rows = planted.ask("top-classes", limit=3)
    assert [row["class"] for row in rows] == ["String", "Link", "Array"]
    assert (rows[1]["objects"], rows[1]["bytes"]) == (len(planted.chain), 40 * len(planted.chain))


def test_top_sites(planted):
    assert planted.ask("top-sites", limit=1) == [
        {"site": "/app/order.rb:5", "objects": 4, "bytes": 4120, "classes": ["Order"]}
    ]


def test_top_files(planted):
    assert planted.ask("top-files", limit=1) == [{"file": "/app/order.rb", "objects": 8, "bytes": 4520}]


def test_top_gems(planted):
    application, gem = planted.ask("top-gems")
    assert application["gem"] == "(application)"
    assert (gem["gem"].split("-")[0], gem["objects"], gem["bytes"]) == ("mailer", 5, 700)


def test_top_generations(planted):
    assert planted.ask("top-generations", limit=2) == [
        {"generation": 3, "objects": 2, "bytes": 4100},
        {"generation": 9, "objects": 5, "bytes": 700},
    ]


def test_process_memory(server, planted):
    """tests/diagnosis/memory has the figures of real processes."""
    (row,) = server.query("process-memory", planted.dump)
    assert {name: value for name, value in row.items() if value is not None} == {"dump": planted.dump.name}
