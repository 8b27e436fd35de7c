import io
import json
import random
import subprocess

import pytest

from heapgraph import DumpError
from heapgraph.loader.exporters import alienist
from support.hprof import JRubyDump, small_shop
from support.outside import ruby

# Keys in the order that suits a stream least, and no class among the instances.
FOREIGN = [
    {"instances": [{"id": 16, "size": 40, "variables": [["@tags", 24], ["@gone", 999]]}], "name": "Post"},
    {"name": "Array", "instances": [{"id": 24, "size": 64, "data": [32, 40, 48, 56], "references": [16]}]},
    {"name": "String", "instances": [{"id": 32, "size": 30, "data": "né", "references": [24]}]},
    {"name": "Symbol", "instances": [{"id": 40, "size": 20, "data": ":new", "references": [24]}]},
    {"name": "Fixnum", "instances": [{"id": 48, "size": 10, "data": 0, "references": [24]}]},
    {"name": "Float", "instances": [{"id": 56, "size": 10, "data": "1.5", "references": [24]}]},
    {"name": "Unused"},
]
CONTENT = json.dumps(
    [entry | {"id": 800 + n, "size": 100} for n, entry in enumerate(FOREIGN)], indent=1
).encode()


def exported(heap):
    output = io.BytesIO()
    alienist.write(heap.tables, output)
    return output.getvalue()


def instances(heap):
    return {entry["name"]: entry["instances"] for entry in json.loads(exported(heap))}


def census(heap):
    tables = heap.tables
    names = (heap.catalog.class_names[code] for code in tables.class_name)
    return sorted(zip(tables.address.tolist(), names, tables.bytes.tolist(), strict=True))


def test_reads_variables_elements_and_values(read):
    heap = read(CONTENT)
    assert heap.paths("String") == ["(unknown roots) → Post @tags[0] → String"]
    elements = heap.edges(heap.at(24))
    assert [heap.namer.sample(elements[f"[{index}]"]) for index in range(4)] == ["né", "new", "0", "1.5"]
    assert len(elements) == 5  # with its class, and no repeat from the lists of referrers
    assert heap.structure.retained_bytes[heap.at(16)] == 174
    assert sorted(map(heap.namer.label, heap.rows("Class"))) == sorted(entry["name"] for entry in FOREIGN)
    assert "no roots" in heap.catalog.warnings[0]


def test_writes_variables_data_and_referrers(read):
    found = instances(read(small_shop().bytes()))
    (table,), (lines,), (number,), (symbol,) = (
        found[name] for name in ("Hash", "Array", "Integer", "Symbol")
    )
    note = next(string for string in found["String"] if string["data"] == "leave at door")
    order, on_stack = found["Order"]
    assert sorted(order["variables"]) == [["@lines", lines["id"]], ["@note", note["id"]]]
    assert (order["size"], order["references"]) == (32 + 24, [table["id"]])
    assert set(on_stack) == {"id", "size", "references"}
    assert (lines["data"], number["data"], symbol["data"]) == ([number["id"], symbol["id"]], -7, ":gift")


def test_arrays_that_share_their_storage(read):
    dump = JRubyDump()
    elements = [dump.ruby_string(b"a"), dump.ruby_string(b"b")]
    storage = dump.array(elements)
    for name, length in ("WHOLE", 2), ("COPY", 2), ("PART", 1):
        dump.constants[name] = dump.ruby("RubyArray", "Array", values=storage, realLength=length)
    assert [array.get("data") for array in instances(read(dump.bytes()))["Array"]] == [
        elements,
        elements,
        None,
    ]


def test_a_shortened_string_is_no_duplicate_of_another(read):
    dump = JRubyDump()
    dump.constants["TEXTS"] = dump.ruby_array(*(dump.ruby_string(b"x" * size) for size in (100, 200)))
    again = read(exported(read(dump.bytes())))
    assert again.tables.value_hash[again.rows("String")].tolist() == [0, 0]


def test_a_jruby_heap_survives_the_round_trip(read):
    heap = read(small_shop().bytes())
    again = read(exported(heap))
    assert census(again) == census(heap)
    assert again.paths("Symbol") == ["Object → Hash → Order @lines[1] → Symbol"]


def test_a_cruby_heap_survives_the_round_trip(read):
    script = (
        'require "objspace"; Tag = Class.new; TAGS = [Tag.new] * 5; ObjectSpace.dump_all(output: :stdout)'
    )
    heap = read(
        subprocess.run([ruby(), "--disable-gems", "-e", script], capture_output=True, check=True).stdout
    )
    again = read(exported(heap))
    assert census(again) == census(heap)
    assert again.paths("Tag") == ["Object → Array[0] → Tag"]


def test_a_cut_file_says_so_or_loads_on_request(read):
    for size in range(40, len(CONTENT), 37):
        with pytest.raises(DumpError, match="stops in the middle of its JSON"):
            read(CONTENT[:size])
    heap = read(CONTENT[: CONTENT.index(b'"Symbol"')], allow_truncated=True)
    assert heap.catalog.partial
    assert len(heap.rows("String")) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"id": 32', b'"id": "32"', "of the wrong kind"),
        (b'"id": 32', b'"id": -1', "of the wrong kind"),
        (b'"size": 30', b'"size": 1e30', "of the wrong kind"),
        (b'"size": 30', b'"size" 30', "not valid JSON"),
        pytest.param(b'"@tags"', b"[" * 5000 + b"]" * 5000, "over 64 levels deep", id="deep variable"),
        pytest.param(b'"Post"', b"[" * 63 + b"]" * 63, "over 64 levels deep", id="deep class name"),
        (b'"id": 32', b'"id": 40', "lists some objects twice"),
    ],
)
def test_damage_is_named(read, old, new, message):
    with pytest.raises(DumpError, match=message):
        read(CONTENT.replace(old, new))


def test_too_many_objects_are_refused(read, monkeypatch):
    monkeypatch.setattr("heapgraph.loader.readers.rootless.MAX_OBJECTS", 5)
    with pytest.raises(DumpError, match="over 5 objects, the limit"):
        read(CONTENT)


@pytest.mark.parametrize("text", ["seven", "7" * 100])
def test_an_integer_that_is_no_fixnum_is_written_as_text(read, text):
    (number,) = instances(read(CONTENT.replace(b'"data": 0', f'"data": "{text}"'.encode())))["Fixnum"]
    assert number["data"] == text[:80]


def test_damaged_files_load_or_are_refused(read):
    chance, refused = random.Random(1), 0
    pieces = CONTENT.split(b"\n")
    for _ in range(rounds := 100):
        lines = pieces.copy()
        lines[chance.randrange(3, len(lines))] = chance.choice([*pieces, b"null,", b"[[]],", b'"data": {},'])
        try:
            read(b"\n".join(lines), allow_truncated=True)
        except DumpError:
            refused += 1
    assert 0 < refused < rounds
