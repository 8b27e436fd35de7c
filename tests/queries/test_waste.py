def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_duplicate_strings(planted):
    (row,) = planted.ask("duplicate-strings")
    assert (row["value"], row["length"], row["copies"], row["wasted_bytes"]) == ("x" * 80, 100, 5, 4 * 140)
    assert row["address"] in planted.copies
    assert row["site"].endswith("mailer.rb:7")


def test_largest_objects(planted):
    assert columns(planted.ask("largest-objects", limit=2), "address", "bytes") == [
        (planted.large, 200_040),
        (planted.roomy, 80_040),
    ]
    assert columns(planted.ask("largest-objects", types="hash", limit=1), "address") == [(planted.emptied,)]


def test_oversized_objects(planted):
    assert columns(planted.ask("oversized-objects"), "address", "estimated_spare_bytes") == [
        (planted.roomy, 80_000),
        (planted.emptied, 5000),
    ]


def test_pinned_strings(planted):
    assert columns(planted.ask("pinned-strings"), "address", "bytes", "sharers", "sharer", "site") == [
        (planted.pinned, 50_040, 1, planted.slice, "/app/parse.rb:2")
    ]


def test_anonymous_classes(planted):
    assert columns(planted.ask("anonymous-classes"), "label", "site", "classes") == [
        ("#<Serializer subclass>", "/app/dsl.rb:4", 3)
    ]


def test_singleton_classes(planted):
    assert columns(planted.ask("singleton-classes"), "class", "singletons") == [("User", 2)]


def test_reloaded_classes(planted):
    assert columns(planted.ask("reloaded-classes"), "name", "copies", "stale") == [
        ("Report", 2, [planted.stale])
    ]


def test_shape_variations(planted):
    assert columns(planted.ask("shape-variations"), "class", "variations", "objects") == [("User", 8, 2)]


def test_unreachable_objects(planted):
    assert planted.ask("unreachable-objects") == [{"class": "Garbage", "objects": 2, "bytes": 100}]


def test_class_generations(planted):
    rows = planted.ask("class-generations", **{"class": "Order"})
    assert columns(rows, "generation", "objects", "bytes") == [(3, 1, 4000), (2, 3, 120)]
