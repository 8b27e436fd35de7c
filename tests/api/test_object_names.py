"""Every command takes an address, a class, a constant, or a path as answers print it."""

import random
import re
import subprocess
from types import SimpleNamespace

import pytest

import heapgraph
from heapgraph.api.object_names import Resolver
from heapgraph.common.typed_paths import parse_path

PROGRAM = r"""
Cart = Struct.new(:items)
class Link
  def initialize(following); @next = following; end
end
class Till; end
module Checkout
  CARTS = (1..30).to_h { |number| ["visitor #{number}", Cart.new([+"item"])] }
  ODD = { "a -> b of 3" => [1, 2, 3] }
  TILL = Till.new
  CHAIN = (1..6).reduce(nil) { |following, _| Link.new(following) }
  def self.closure(kept) = -> { kept }
  BLOCK = closure([1] * 77)
  JOBS = Queue.new << [1] * 55
end
module Aliases; SAME = Checkout::CARTS; end
TOP = [1] * 44
module Gate; class Settings; end; SETTINGS = Settings.new; end
Settings = [1] * 33
$log = [+"first", +"second"]
ready = Queue.new
def serve(ready)
  pending = [1] * 66
  ready << true
  sleep
  pending
end
Thread.new { serve(ready) }
ready.pop
Heapgraph.dump(ARGV[0])
"""


@pytest.fixture(scope="module")
def shop(graph, tmp_path_factory):
    folder = tmp_path_factory.mktemp("object-names")
    (folder / "shop.rb").write_text(PROGRAM)
    command = ["ruby", "-r", heapgraph.agent_path(), folder / "shop.rb", folder / "named-shop.json"]
    subprocess.run(command, check=True, timeout=100)
    dump = graph.dump(folder / "named-shop.json")
    return SimpleNamespace(dump=dump, name=dump.name, carts=dump.why("Cart").paths[0].steps[-2].address)


@pytest.mark.parametrize(
    ("name", "class_name", "length"),
    [
        ("Checkout::CARTS", "Hash", 30),
        ("::Checkout::CARTS → Hash of 30", "Hash", 30),
        ("Checkout::CARTS->Hash of 1,648", "Hash", 30),
        ("Checkout → Hash of 30  0x7f5c44be98b0", "Hash", 30),
        ("Aliases::SAME", "Hash", 30),
        ('Checkout::CARTS["visitor 7"] -> Cart.items', "Array", 1),
        ('Checkout::ODD["a -> b of 3"]', "Array", 3),
        ("Checkout::BLOCK → Proc (local kept) → Array", "Array", 77),
        ("Checkout::JOBS → Thread::Queue → Array", "Array", 55),
        ("Checkout::CHAIN → (Link @next) ×5 → Link", "Link", None),
        ("Array of 77", "Array", 77),
        ("TOP", "Array", 44),
        ("Settings", "Array", 33),
        ("$log", "Array", 2),
        ("$log[1] → String of 6 bytes", "String", 6),
        ("Till", "Till", None),
        ("Checkout", "Module", None),
    ],
)
def test_a_name_finds_its_object(shop, name, class_name, length):
    found = shop.dump.show(name)
    assert (found.class_name, found.length) == (class_name, length)


def test_a_local_variable_is_found_by_its_printed_path(shop):
    pending = shop.dump.why("Array of 66")
    assert "(local of " in pending.paths[0].text
    assert shop.dump.show(pending.paths[0].text).address == pending.target


@pytest.mark.parametrize("has_names", [True, False])
def test_a_printed_path_leads_to_its_object(graph, shop, examples, has_names):
    dump = shop.dump if has_names else graph.dump(examples[0])
    resolver = Resolver(dump)
    for address in map(hex, random.Random(1).sample(dump.tables().address.tolist(), 60)):
        text = dump.why(address).paths[0].text
        if "more steps)" not in text:
            assert address in resolver.all(f"{text}, 2 of them"), text


def test_every_command_takes_the_same_name(cli, shop):
    name, dump = "Checkout::CARTS", shop.name
    assert cli.json("why", name, dump)["target"] == shop.carts
    assert cli.json("show", name, dump)["address"] == shop.carts
    for command, flag in (("walk", "--address"), ("whatif", "--clear")):
        by_address = cli.json(command, dump, flag, shop.carts)
        assert cli.json(command, name, dump) == cli.json(command, dump, flag, name) == by_address
    by_address = cli.json("query", "referrers", dump, "-p", f"address={shop.carts}")
    assert cli.json("query", "referrers", "-p", f"dump={dump}", "-p", f"address={name}") == by_address
    assert shop.dump.query("referrers", address=name) == by_address != []
    assert shop.carts in cli("queries", "referrers", dump, "-p", f"address={name}").stdout


@pytest.mark.parametrize("name", ["Cart", "Checkout::CARTS[*]", "Checkout → Hash → Cart, 30 of them"])
def test_a_class_or_a_wildcard_stands_for_all(shop, name):
    assert len(shop.dump.whatif(name).cleared) == 30
    assert max(node.count for node in shop.dump.walk(address=name).nodes) == 30
    assert len(shop.dump.query("walk-starts", addresses=name)[0]["addresses"]) == 30


def test_an_ambiguous_name_gets_the_choices(cli, shop):
    for command in ("why", "show", "walk", "whatif"):
        message = cli(command, "Checkout → Hash", shop.name, status=2).stderr
        assert "fits 2 objects" in message
        assert f"{shop.carts}  Hash of 30\n" in message
    message = cli("show", "Cart", shop.name, status=2).stderr
    assert "and 25 more" in message
    assert shop.dump.show(re.search(r"class itself is (\w+)", message)[1]).label == "Cart"


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("Checkout::CRATS", 1, "Hash of 30"),
        ("Checkout → Set", 1, "Checkout holds:"),
        ("$missing", 1, "Only dumps from the agent"),
        ("Hash of 987,654", 1, "no object at"),
        ("(VM)", 2, "is a GC root"),
        ("Checkout → (70 more steps) → Link", 2, "leaves out"),
        ("Checkout → (Link) ×999999999", 2, "2,000 steps"),
        ("", 2, "names no object"),
    ],
)
def test_a_name_that_leads_nowhere(cli, shop, name, status, words):
    assert words in cli("show", name, shop.name, status=status).stderr


def test_a_dump_without_local_tables_is_searched_too(shop, monkeypatch):
    shop.dump.require("objects")
    monkeypatch.setattr(shop.dump.store, "tables", lambda info: None)
    assert shop.dump.show("Checkout::CARTS").address == shop.carts


def test_what_follows_a_path_is_no_part_of_it():
    assert parse_path("A::B → Hash of 1,648 (a note); emptied alone it frees 3 KB") == (
        ["A::B", "Hash"],
        1648,
        False,
    )
    assert parse_path("A → Array, 20 of them with up to 9 each") == (["A", "Array"], None, True)
    assert parse_path('A["[*]"]') == (['A["[*]"]'], None, False)
