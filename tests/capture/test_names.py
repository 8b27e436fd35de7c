import shutil

import pytest

from heapgraph.api.live import attach
from heapgraph.loader.heap.tables import Via
from support.live import Heap, ruby_process

PROGRAM = r"""
class Shop
  OPEN = +"open"
  SECRET = [+"secret"]
  OLD = +"old"
  private_constant :SECRET
  deprecate_constant :OLD
  autoload :Lazy, "/nowhere/lazy"
  @@shared = +"shared"
  @own = +"own"
  def initialize
    @count, @first, @none, @second = 1, +"first", nil, +"second"
    @again = @first
    instance_variable_set("@gr\u00f6\u00dfe", +"size")
  end
end
class Hostile < BasicObject
  def initialize; @inner = +"inner"; end
  def method_missing(*); ::Kernel.abort "ran application code"; end
  def to_s; nope; end
end
class Branch < Shop
  PARENT = Shop
  include Comparable
  prepend Enumerable
end
class Outlet < Branch; PARENT = Branch; end
module Keep
  def self.closure
    outer = +"outer"
    -> { inner = +"inner"; -> { [outer, inner] } }.call
  end
  SHOP = Shop.new
  HOSTILE = Hostile.new
  TABLE = { a: +"by symbol", nothing: nil, 42 => +"by integer", -7 => +"by negative",
            "k" => +"by string", "n" => 1, %w[user input].join("-").to_sym => +"by made symbol" }
  BY_OBJECT = {}.compare_by_identity
  [Shop, SHOP, HOSTILE, nil, 1.5].each_with_index { |key, at| BY_OBJECT[key] = "value #{at}" }
  PAIR = Struct.new(:number, :left, :right).new(1, +"left", +"right")
  POINT = Data.define(:number, :label).new(1, +"label") if RUBY_VERSION >= "3.2"
  TAGGED = [1].tap { |array| array.instance_variable_set(:@tag, +"tag") }
  CLOSURE = closure
end
$log = +"log"
Thread.current[:plain] = +"plain"
started = Queue.new
require "fiber" unless Fiber.respond_to?(:current)
Thread.new { Fiber.current; Thread.current[:spans] = +"spans"; started << 1; sleep }
started.pop
Warning[:deprecated] = true
"""


@pytest.mark.parametrize("fork", [True, False])
def test_every_kind_of_reference_gets_its_name(version, fork, tmp_path):
    with ruby_process(PROGRAM, version=version) as target, attach(target.pid) as process:
        process.dump(tmp_path / "1.json", fork=fork)
        ruby_version = target.ask("RUBY_VERSION").strip('"')
        assert target.ask("Shop.autoload?(:Lazy)") == '"/nowhere/lazy"'
        target.child.stdin.close()
        assert target.child.stderr.read() == ""

    heap = Heap(tmp_path / "1.json")
    shop, keep = heap.module("Shop"), heap.named(heap.module("Keep"))
    assert heap.texts(shop) == {
        "(superclass)": None,
        "::OPEN": "open",
        "::OLD": "old",
        "::SECRET": None,
        "@@shared": "shared",
        "@own": "own",
    }
    assert heap.texts(keep["::SHOP"]) == {
        "@first": "first",
        "@second": "second",
        "@again": "first",
        "@größe": "size",
    }
    assert heap.texts(keep["::HOSTILE"]) == {"@inner": "inner"}
    assert heap.texts(keep["::TABLE"]) == {
        "[:a]": "by symbol",
        "[42]": "by integer",
        "[-7]": "by negative",
        "key k": "by string",
        "key user-input": "by made symbol",
    }
    assert heap.keys(keep["::BY_OBJECT"]) == {
        "value 0": (shop, "[Shop]"),
        "value 1": (keep["::SHOP"], "[#<Shop>]"),
        "value 2": (keep["::HOSTILE"], "[#<Hostile>]"),
    }
    outlet, branch = heap.module("Outlet"), heap.module("Branch")
    ancestors = heap.superclasses(outlet)
    assert ancestors[:2] == [branch, shop]
    # By name, since Ruby 2.7 has several classes that are called Object.
    assert [heap.catalog.names[heap.tables.name[row]] for row in ancestors[2:]] == ["Object", "BasicObject"]
    assert heap.named(outlet)["::PARENT"] == branch
    assert heap.texts(keep["::PAIR"]) == {".left": "left", ".right": "right"}
    assert heap.texts(keep["::TAGGED"]) == {"@tag": "tag"}
    assert heap.texts(keep["::CLOSURE"]) == {"(local outer)": "outer", "(local inner)": "inner"}
    if ruby_version >= "3.2":
        assert heap.texts(keep["::POINT"]) == {".label": "label"}
    assert heap.texts(heap.root("global_tbl"))["$log"] == "log"
    reachable = heap.reachable()
    holders = [row for name in ("Thread", "Fiber") for row in heap.instances(name) if row in reachable]
    thread_locals = {name: text for row in holders for name, text in heap.texts(row).items()}
    assert thread_locals.items() >= {"[:plain]": "plain", "[:spans]": "spans"}.items()
    assert not any("user-input" in name for name in heap.catalog.names)
    facts = {"pid": target.pid, "ruby_version": ruby_version, "mode": "fork" if fork else "in-process"}
    assert heap.catalog.process.items() >= facts.items()
    assert heap.catalog.process["gc_count"] > 0


def test_a_hash_larger_than_a_block_is_named_throughout(tmp_path):
    code = "module Keep; ALL = (0...20_000).to_h { |n| [n * 3, n.even? ? n.to_s : nil] }; end"
    with ruby_process(code) as target, attach(target.pid) as process:
        process.dump(tmp_path / "1.json")
    heap = Heap(tmp_path / "1.json")
    assert heap.texts(heap.named(heap.module("Keep"))["::ALL"]) == {
        f"[{n * 3}]": str(n) for n in range(0, 20_000, 2)
    }


@pytest.fixture(scope="module")
def two_dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    with ruby_process(env={"HEAPGRAPH_LISTEN": "0"}) as target:
        for number in (1, 2):
            target.ask(f'Heapgraph.dump("{folder}/{number}.json", gc: false, fork: false)')
    return folder


def with_header(names, header):
    first, _, rest = names.split(b"\n", 2)
    return b"\n".join([first, header, rest])


def with_first_label(names, label):
    at = names.index(b"}\n") + 2 + 8 + 16
    return names[:at] + label.to_bytes(8, "little") + names[at + 8 :]


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda own, earlier: earlier, "belongs to another dump"),
        (lambda own, earlier: own[: len(own) // 2], "is cut short"),
        (lambda own, earlier: own[:-8], "is cut short"),
        (lambda own, earlier: b"", "is not a file of names"),
        (lambda own, earlier: own.replace(b"names 2", b"names 3", 1), "comes from a newer heapgraph"),
        (lambda own, earlier: with_header(own, b"[1]"), "is damaged"),
        (lambda own, earlier: with_header(own, b'{"witnesses": [-1, "x"]}'), "is damaged"),
        (lambda own, earlier: with_header(own, b'{"witnesses": []}'), "belongs to another dump"),
        (lambda own, earlier: with_first_label(own, 1 << 40 | 3), "is damaged"),
        (lambda own, earlier: with_first_label(own, 1 << 40), "is damaged"),
    ],
)
def test_unusable_names_are_ignored_with_a_warning(two_dumps, tmp_path, damage, warning):
    shutil.copy(two_dumps / "2.json", tmp_path)
    own, earlier = ((two_dumps / f"{number}.json.names").read_bytes() for number in (2, 1))
    (tmp_path / "2.json.names").write_bytes(damage(own, earlier))

    heap = Heap(tmp_path / "2.json")

    assert any(f".names file {warning}" in text for text in heap.catalog.warnings)
    assert heap.catalog.process == {}
    names = {heap.catalog.names[code] for code in heap.argument[heap.via == Via.NAME]}
    assert {name for name in names if not name.startswith("@")} == {"(superclass)"}
