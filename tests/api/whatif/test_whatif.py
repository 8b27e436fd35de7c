"""`whatif` on heaps whose truth is known, from the tables and from the graph."""

import random
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from heapgraph.api.leaks.fixes import with_fixes
from heapgraph.api.whatif import whatif
from heapgraph.loader.analysis.whatif.heap import from_tables
from heapgraph.loader.analysis.whatif.simulation import Simulation, freed_by_each
from support.heaps import Heap, read_tables


@pytest.fixture(scope="module")
def planted(graph, tmp_path_factory):
    heap = Heap(base=0x7A3000000000)
    at = SimpleNamespace()
    shop = heap.instance("Shop")
    heap.module("Mall", shop)
    logins = [heap.instance("Login", heap.string("x" * 960), shop) for _ in range(100)]
    at.by_id, at.online = heap.array(logins), heap.array(logins)
    at.accounts = heap.module("Accounts", at.by_id)
    heap.module("Presence", at.online)

    jobs = [heap.instance("Job", heap.instance("Payload")) for _ in range(10)]
    at.queue = heap.instance("Queue", heap.add("ARRAY", jobs, length=10), type="DATA")
    heap.module("Worker", at.queue)
    heap.roots["machine_context"] = [jobs[0]]

    notes = [heap.instance("Note") for _ in range(20)]
    at.notes = heap.array(notes)
    heap.module("Desk", at.notes, heap.array([heap.instance("Folder", note) for note in notes]))

    at.odd = heap.add("OBJECT", [heap.instance("Part")], **{"class": heap.add("CLASS")})
    heap.module("Oddities", at.odd)
    at.garbage = heap.array([heap.instance("Litter")])

    at.finalized = heap.array([closed_over := heap.instance("Upload")])
    heap.module("Uploads", at.finalized)
    heap.add("ARRAY", [heap.instance("Proc", closed_over, type="DATA", struct="proc")], length=1)

    at.dump = graph.load(heap.write(tmp_path_factory.mktemp("whatif") / "cleared.json"))
    return at


@pytest.fixture(params=["tables", "graph"])
def ask(request, planted, monkeypatch):
    if request.param == "graph":
        monkeypatch.setattr(planted.dump.store, "tables", lambda info: None)
        monkeypatch.setattr("heapgraph.api.heaps._PAGE", 150)
    return lambda *addresses: whatif(planted.dump, *addresses)


def classes(result):
    return {row["class"]: row["objects"] for row in result.classes}


def test_one_of_two_holders_frees_nothing_and_names_the_other(planted, ask):
    result = ask(planted.by_id)

    assert (result.freed_objects, result.freed_bytes, result.surviving_objects) == (0, 0, 100)
    [holder] = result.still_held_by
    assert (holder["address"], holder["path"], holder["objects"]) == (planted.online, "Presence → Array", 100)


def test_both_holders_free_all_but_what_is_shared(planted, ask):
    result = ask(planted.by_id, planted.online, int(planted.online, 16))

    assert (result.freed_objects, result.freed_bytes) == (200, 104_000)
    assert classes(result) == {"String": 100, "Login": 100}
    assert [(row["path"], row["held_class"]) for row in result.still_held_by] == [("Mall", "Shop")]


def test_storage_goes_and_a_stack_scan_is_told_apart(planted, ask):
    result = ask(planted.queue)

    assert classes(result) == {"Job": 9, "Payload": 9, "(hidden Array)": 1}
    assert (result.weakly_held_objects, result.weakly_held_bytes) == (2, 80)
    assert [(row["path"], row["fallback"]) for row in result.still_held_by] == [("(machine stack)", True)]


def test_many_small_holders_are_one_row(planted, ask):
    [holder] = ask(planted.notes).still_held_by

    assert (holder["path"], holder["holders"], holder["objects"]) == ("Desk → Array[*] → Folder", 20, 20)


def test_an_emptied_object_keeps_its_class(planted, ask):
    assert classes(ask(planted.odd)) == {"Part": 1}


def test_a_cleared_object_under_another_is_freed_too(planted, ask):
    result = ask(planted.accounts, planted.by_id)

    assert classes(result) == {"Array": 1}
    assert "class or module" in result.warnings[0]


def test_garbage_is_not_freed_again(planted, ask):
    result = ask(planted.garbage)

    assert (result.freed_objects, result.surviving_objects) == (0, 0)
    assert "No GC root reaches" in result.warnings[0]


def test_what_a_finalizer_probably_holds_is_not_promised(planted, ask):
    result = ask(planted.finalized)

    assert result.freed_objects == 0
    assert "probably holds" in result.warnings[0]


def test_command(planted, cli):
    name, both = planted.dump.name, ["--clear", planted.by_id, "--clear", planted.online]

    data = cli.json("whatif", name, *both)
    assert (data["freed_objects"], data["freed_bytes"]) == (200, 104_000)
    assert "104 KB in 200 objects" in cli("whatif", name, *both).stdout
    assert (
        cli("whatif", name, *both, "-f", "csv").stdout
        == "class,objects,bytes\nString,100,100000\nLogin,100,4000\n"
    )
    assert "only a VM cache or a stack scan" in cli("whatif", name, "--clear", planted.queue).stdout
    assert "--clear" in cli("whatif", name, status=2).stderr
    assert "names no object" in cli("whatif", name, "--clear", "0xzz", status=2).stderr
    assert "no object at 0x10" in cli("whatif", name, "--clear", "0x10", status=1).stderr


def test_it_needs_no_numba(planted):
    program = (
        "import sys, heapgraph; from heapgraph.api.whatif import whatif\n"
        "with heapgraph.connect() as graph:\n"
        "    print(whatif(graph.dump(sys.argv[1]), sys.argv[2]).freed_objects, 'numba' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, planted.dump.name, planted.odd], text=True
    )
    assert output.split() == ["1", "False"]


def test_the_fix_for_a_suspect(graph, planted):
    suspect = graph.leaks(planted.dump).suspects[0]
    first = suspect.holders[0]

    assert with_fixes(planted.dump, [suspect])[0].freed_bytes == 104_000
    for change in (
        {"holders": [replace(first, address=None, kind="finalizer")]},
        {"holders": [replace(first, class_name="Thread", kind="thread-local")]},
        {"holders": [replace(first, address=planted.accounts, kind="chain")]},
        {"holders": [first], "holder_count": 2000},
        {"holders": [first], "grows_by": "size"},
    ):
        unfixable = replace(suspect, **{"holder_count": 1, "freed_bytes": None, **change})
        assert with_fixes(planted.dump, [unfixable])[0].freed_bytes is None


def reachable(heap, emptied=()):
    found, stack = set(), [address for held in heap.roots.values() for address in held]
    while stack:
        if (address := stack.pop()) not in found:
            found.add(address)
            record = heap.records[address]
            stack += [*filter(None, [record.get("class")]), *record["references"] * (address not in emptied)]
    return found


@pytest.mark.parametrize("nearness", [1, 20, 2000])
def test_random_heaps_agree_with_a_plain_search(tmp_path, nearness):
    """From one long chain to a wide bush, so that both ways of searching run, and hand over to each other."""
    dice, heap = random.Random(nearness), Heap()
    objects = [heap.instance("Thing")]
    for _ in range(2000):
        parent = dice.choice(objects[-nearness:])
        objects.append(heap.instance("Thing", *dice.sample(objects, dice.random() < 0.3)))
        heap.refer(parent, objects[-1])
    heap.refer(objects[900], *objects[1000:1100])
    heap.module("Things", objects[0])
    heap.roots["machine_context"] = objects[-1:]
    tables = from_tables(read_tables(heap.write(tmp_path / "random.json"), tmp_path))
    addresses = [*map(hex, tables.address.tolist())]

    outcomes = set()
    for _ in range(30):
        emptied = dice.sample(objects, dice.choice([1, 5, 50]))
        freed = Simulation(tables, np.array([*map(addresses.index, emptied)])).freed
        assert {addresses[row] for row in freed} == reachable(heap) - reachable(heap, emptied)
        outcomes.add(len(freed))
    assert len(outcomes) > 5

    # Also for several at once, which may be the same or lie under each other.
    for groups in [[objects[900]] * 2, *(dice.sample(objects[-nearness * 50 :], 3) for _ in range(10))]:
        each = freed_by_each(tables, [np.array([addresses.index(address)]) for address in groups])
        assert [{addresses[row] for row in freed} for freed in each] == [
            reachable(heap) - reachable(heap, [address]) for address in groups
        ]


def test_what_two_suspects_share_is_freed_by_neither(planted):
    heap = from_tables(planted.dump.tables())
    holders = (planted.by_id, planted.online, planted.odd)
    groups = [np.flatnonzero(heap.address == int(address, 16)) for address in holders]
    assert [len(freed) for freed in freed_by_each(heap, groups)] == [0, 0, 1]


def test_the_compiled_search_gives_the_same_answer(graph, examples, monkeypatch):
    dump = graph.dump(examples[2])
    holder = graph.leaks(*examples).suspects[0].holders[0].address
    uncompiled = whatif(dump, holder)
    monkeypatch.setattr("heapgraph.loader.analysis.whatif.marking._MAX_EDGES_UNCOMPILED", 0)
    assert whatif(dump, holder) == uncompiled
    assert uncompiled.freed_objects == 6000
