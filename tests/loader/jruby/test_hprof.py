"""The file format, on dumps small enough to work out by hand."""

import gzip
import io
import random

import numpy as np
import pytest
from xopen import xopen

from heapgraph import DumpError
from heapgraph.loader.readers.hprof import library
from heapgraph.loader.readers.hprof.heap import JavaHeap
from heapgraph.loader.readers.hprof.records import HprofFile
from heapgraph.loader.readers.hprof.references import JavaReferences
from heapgraph.loader.redaction.tables import redact
from support.hprof import JavaDump, JRubyDump, small_shop


def java_heap(dump, scratch):
    heap = JavaHeap(HprofFile("heap", io.BytesIO(dump.bytes()), scratch))
    ids = heap.ids(np.arange(heap.count)).tolist()
    return heap, lambda *wanted: np.array([*map(ids.index, wanted)])


@pytest.mark.parametrize("reverse_fields", [False, True])
@pytest.mark.parametrize("id_size", [4, 8])
def test_ruby_objects_whatever_the_id_size_and_field_order(read, id_size, reverse_fields):
    heap = read(small_shop(id_size, reverse_fields).bytes())
    assert heap.paths("Order") == [
        "(threads) → java.lang.Thread (local at shop.rb:12) → Order",
        'Object::ORDERS["first"] → Order',
    ]
    order = "::ORDERS", '["first"]'
    found = [heap.follow(*order, *steps) for steps in (["@note"], ["@lines", "[0]"], ["@lines", "[1]"])]
    assert [heap.namer.sample(row) for row in found] == ["leave at door", "-7", "gift"]
    assert heap.catalog.process["time"] == "2023-11-14T22:13:20.000+00:00"


def test_gzip_in_several_members_and_zstd(read, tmp_path):
    content = small_shop().bytes()
    with xopen(tmp_path / "heap.zst", "wb", threads=0) as file:
        file.write(content)
    for packed in (
        gzip.compress(content[:999]) + gzip.compress(content[999:]),
        (tmp_path / "heap.zst").read_bytes(),
    ):
        assert len(read(packed).rows("Order")) == 2


def test_no_copy_of_the_dump_stays_behind(read):
    heap = read(small_shop().bytes())
    assert not [path for path in heap.tables.folder.iterdir() if b"JAVA PROFILE" in path.read_bytes()]


@pytest.mark.parametrize(
    ("id_size", "array_header", "reference", "sizes"),
    [
        (8, 16, 4, [32, 32, 24]),  # compressed references
        (8, 16, 8, [32, 40, 24]),
        (8, 12, 4, [24, 24, 24]),  # compact headers
        (8, 24, 8, [40, 48, 32]),  # nothing compressed
        (4, 0, 0, [24, 24, 24]),  # a 32-bit JVM, and no hint in the dump
    ],
)
def test_sizes_follow_the_layout_of_the_jvm(tmp_path, id_size, array_header, reference, sizes):
    dump = JavaDump(id_size)
    layout = {"ARRAY_BYTE_BASE_OFFSET:I": array_header, "ARRAY_OBJECT_INDEX_SCALE:I": reference}
    dump.define("jdk.internal.misc.Unsafe", statics=layout)
    dump.define("Point", fields="next x:J y:Z")
    objects = dump.new("Point"), dump.array([0, 0, 0]), dump.primitives(b"12345")
    heap, rows = java_heap(dump, tmp_path)
    assert heap.sizes(rows(*objects)).tolist() == sizes


def test_a_field_hides_its_namesake_in_a_superclass(tmp_path):
    dump = JavaDump()
    dump.define("Base", fields="flags:I")
    dump.define("Derived", "Base", "flags:B")
    derived = dump.new("Derived", flags=0x1FF)
    heap, rows = java_heap(dump, tmp_path)
    assert heap.number(rows(derived), "flags").tolist() == [-1]
    assert heap.number(rows(derived), "flags", declared_by="Base").tolist() == [0x1FF]


def test_strings_of_every_jdk(tmp_path):
    dump = JavaDump()
    strings = [
        dump.new("java.lang.String", value=dump.primitives("né".encode("latin-1"))),
        dump.new("java.lang.String", value=dump.primitives("né".encode("utf-16-le")), coder=1),
        dump.new("java.lang.String", value=dump.primitives("né".encode("utf-16-be"), "C")),
    ]
    heap, rows = java_heap(dump, tmp_path)
    references = JavaReferences(heap, host="none")
    assert list(library.texts(references, rows(*strings))) == ["né"] * 3
    assert library.latin1(references, rows(*strings))[0].tobytes() == b"n\xe9" * 3


def test_maps_with_a_tree_or_a_circle(tmp_path):
    dump = JavaDump()
    dump.define("TreeBin", fields="first")
    circle = dump.new("java.util.HashMap$Node", key=dump.string("a"))
    dump.set(circle, next=dump.new("java.util.HashMap$Node", key=dump.string("b"), next=circle))
    tree = dump.new("TreeBin", first=dump.new("java.util.HashMap$Node", key=dump.string("c")))
    table = dump.new("java.util.HashMap", table=dump.array([circle, tree]))
    heap, rows = java_heap(dump, tmp_path)
    references = JavaReferences(heap, host="none")
    assert sorted(library.texts(references, library.entries(references, rows(table)).key)) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "prefix"),
    [
        ("héllo ☃ 😀".encode(), "héllo ☃ 😀"),
        ("☃".encode() * 100, "☃" * 80),
        (b"\xff\xed\xa0\x80a\xe2\x98", r"\xFF\xED\xA0\x80a\xE2\x98"),
        (b"a" + b"\xff" * 100, "a" + r"\xFF" * 19),
        (b"", ""),
    ],
)
def test_any_bytes_give_a_prefix_in_utf8(read, content, prefix):
    dump = JRubyDump()
    dump.constants["TEXT"] = dump.ruby_string(content)
    heap = read(dump.bytes())
    assert heap.namer.sample(heap.follow("::TEXT")) == prefix
    assert heap.tables.length[heap.follow("::TEXT")] == len(content)


def test_the_hash_covers_the_whole_value(read):
    dump = JRubyDump()
    text = b"x" * 200
    dump.constants |= {
        "A": dump.ruby_string(text + b"1"),
        "B": dump.ruby_string(b"skip" + text + b"1", begin=4),
        "C": dump.ruby_string(text + b"2"),
    }
    heap = read(dump.bytes())
    a, b, c = (heap.tables.value_hash[heap.follow(name)] for name in ("::A", "::B", "::C"))
    assert a == b != c


def test_plain_java_is_refused_by_name(read):
    dump = JavaDump()
    dump.root(dump.string("no Ruby here"))
    with pytest.raises(DumpError, match="a Java heap dump without JRuby"):
        read(dump.bytes())


def test_a_file_cut_anywhere_says_so(read):
    content = small_shop().bytes()
    for size in [*range(14, len(content), 61), *range(len(content) - 60, len(content))]:
        with pytest.raises(DumpError, match=f"stops after {size:,} bytes"):
            read(content[:size])


def test_a_cut_file_loads_on_request(read):
    content = small_shop().bytes()
    heap = read(content[:-20], allow_truncated=True)
    assert heap.catalog.partial
    assert heap.catalog.warnings[0].startswith("Partial dump")
    assert len(heap.rows("Order")) == 2
    with pytest.raises(DumpError, match="stops before its first Ruby object"):
        read(content[:500], allow_truncated=True)


def test_damage_is_named_with_its_place(read):
    content = bytearray(small_shop().bytes())
    last_root = len(content) - 9 - 17
    content[last_root] = 0x77
    with pytest.raises(DumpError, match=f"damaged at byte {last_root:,}: a heap record is of no known kind"):
        read(content)


def test_a_length_of_gigabytes_is_quoted(read):
    content = bytearray(small_shop().bytes())
    content[36:40] = b"\xff" * 4
    with pytest.raises(DumpError, match="a record at byte 31 that claims 4,294,967,295 bytes"):
        read(content)


def test_two_dumps_in_one_file_do_not_pass_for_a_cut_one(read):
    content = small_shop().bytes()
    with pytest.raises(DumpError, match=f"holds a second dump, from byte {len(content):,}"):
        read(content * 2, allow_truncated=True)


def test_an_array_of_gigabytes_is_refused(read):
    dump = small_shop()
    dump.primitives(b"marker")
    content = dump.bytes().replace(b"\0\0\0\x06\x08marker", b"\xff\xff\xff\xff\x08marker")
    with pytest.raises(DumpError, match="runs past its segment"):
        read(content)


def test_too_many_objects_are_refused(read, monkeypatch):
    monkeypatch.setattr("heapgraph.loader.readers.hprof.records.MAX_OBJECTS", 5)
    with pytest.raises(DumpError, match="more than 5 objects, the limit"):
        read(small_shop().bytes())


def test_redaction_hides_a_symbol_that_is_a_key(read):
    dump = JRubyDump()
    token = dump.ruby("RubySymbol", "Symbol", symbol=dump.string("token-1234"))
    dump.constants["SEEN"] = dump.ruby_hash([(token, dump.ruby_array())])
    heap = read(dump.bytes())
    assert heap.paths("Array") == ['Object::SEEN[:"token-1234"] → Array']
    redact(heap.tables, b"key")
    assert not [path for path in heap.tables.folder.iterdir() if b"token-1234" in path.read_bytes()]


def test_a_class_that_is_its_own_ancestor_is_refused(read):
    dump = small_shop()
    dump.define("Loop", "Loop")
    with pytest.raises(DumpError, match="endless ancestors"):
        read(dump.bytes())


@pytest.mark.parametrize("id_size", [4, 8])
def test_damaged_files_load_or_are_refused(read, id_size):
    sound, chance = small_shop(id_size).bytes(), random.Random(id_size)
    refused = 0
    for _ in range(rounds := 150):
        content = bytearray(sound)
        for _ in range(chance.randint(1, 3)):
            at, origin = (chance.randrange(19, len(sound) - 8) for _ in range(2))
            patch = chance.choice(
                [chance.randbytes(1), b"\xff" * 4, bytes(4), sound[origin : origin + id_size]]
            )
            content[at : at + len(patch)] = patch
        try:
            heap = read(content, allow_truncated=True)
        except DumpError:
            refused += 1
        else:
            assert 0 <= heap.tables.edge_target.min() <= heap.tables.edge_target.max() < heap.catalog.objects
    assert 0 < refused < rounds


def test_a_second_runtime_is_pointed_out(read):
    dump = small_shop()
    assert read(dump.bytes()).catalog.warnings == []
    dump.new("org.jruby.Ruby")
    assert "2 JRuby runtimes" in read(dump.bytes()).catalog.warnings[0]
