"""Heaps whose truth is known, loaded once into each supported Neo4j."""

from types import SimpleNamespace

import pytest

import heapgraph
from support.heaps import Heap
from support.other_server import other_server

CHAIN = 2500


@pytest.fixture(
    scope="package",
    params=["pinned", pytest.param("5.26", marks=[pytest.mark.extended, pytest.mark.exhaustive])],
)
def server(request, graph, tmp_path_factory):
    if request.param == "pinned":
        yield graph
        return
    with (
        other_server(tmp_path_factory.mktemp("neo4j"), request.param) as other,
        heapgraph.connect(other.uri, username=other.username, password=other.password) as connected,
    ):
        yield connected


def made(file, line, generation=1):
    return {"file": file, "line": line, "generation": generation}


def plant_holders(heap, at):
    """Orders and Audit both hold `shared`; the VM, a global and a cache hold some more."""
    at.notes = [heap.string(f"note {n}".ljust(60, "."), **made("/app/order.rb", 9, n + 1)) for n in range(4)]
    at.orders = [heap.instance("Order", note, **made("/app/order.rb", 5, 2)) for note in at.notes[:3]]
    at.shared = heap.instance("Order", at.notes[3], memsize=4000, **made("/app/order.rb", 5, 3))
    at.list = heap.array([*at.orders, at.shared])
    at.entry = heap.instance("Entry", at.shared)
    at.log = heap.instance("Log", at.entry)
    heap.module("Orders", at.list)
    heap.module("Audit", heap.instance("Trail", at.log))

    at.secret = heap.instance("Secret")
    at.box = heap.instance("Box", at.secret, memsize=900)
    at.cache = heap.add("IMEMO", [at.secret], imemo_type="constcache")
    heap.roots["global_tbl"] = [at.box, at.log]
    heap.roots["vm"].append(at.cache)

    # Its child refers back to it, which makes no second holder.
    at.parent = heap.instance("Parent", memsize=9000)
    heap.refer(at.parent, heap.instance("Child", at.parent))
    heap.module("Family", at.parent)

    at.chain = [heap.instance("Link")]
    for _ in range(CHAIN - 1):
        at.chain.append(heap.instance("Link", at.chain[-1]))
        heap.refer(at.chain[-2], at.chain[-1])
    heap.module("History", at.chain[-1])


def plant_running(heap, at):
    at.local = heap.instance("Request", memsize=7000)
    at.thread = heap.instance("Thread", heap.add("HASH", [at.local]), type="DATA", struct="VM/thread")
    at.buffer = heap.instance("Buffer", memsize=3000)
    at.fiber = heap.instance("Fiber", at.buffer, type="DATA", struct="fiber")
    heap.roots["vm"] += [at.thread, at.fiber]

    at.captured = [heap.instance("Page", memsize=size) for size in (500, 600)]
    scopes = [
        heap.add("IMEMO", [heap.add("IMEMO", [page], imemo_type="env")], imemo_type="env")
        for page in at.captured
    ]
    at.procs = [
        heap.instance("Proc", scope, type="DATA", struct="proc", **made("/app/hooks.rb", 3))
        for scope in scopes
    ]
    heap.module("Hooks", *at.procs)


def plant_waste(heap, at):
    gem_file = "/usr/lib/gems/mailer-1.2.0/lib/mailer.rb"
    at.copies = [heap.string("x" * 100, **made(gem_file, 7, 9)) for _ in range(5)]
    same_start = heap.string("x" * 99 + "y")
    at.large = heap.string("y" * 200_000)
    at.roomy = heap.array([], memsize=80_040)
    at.emptied = heap.hash({}, memsize=5040)
    at.pinned = heap.string("z" * 50_000)
    at.slice = heap.instance("String", at.pinned, type="STRING", shared=True, **made("/app/parse.rb", 2))
    in_use = heap.string("w" * 60_000)
    dup = heap.instance("String", in_use, type="STRING", shared=True)

    base = heap.named("Serializer")
    at.anonymous = [heap.add("CLASS", superclass=base, **made("/app/dsl.rb", 4)) for _ in range(3)]
    singletons = [
        heap.add("CLASS", singleton=True, real_class_name="User", superclass=heap.named("User"))
        for _ in range(2)
    ]
    extended = [heap.add("OBJECT", **{"class": singleton}) for singleton in singletons]
    for owner in (base, at.anonymous[0]):
        heap.records[owner]["class"] = heap.add("CLASS", singleton=True, real_class_name="Class")
    heap.named("Report")
    at.stale = heap.add("CLASS", name="Report", superclass=heap.named("Object"))
    heap.records[heap.named("User")]["variation_count"] = 8
    heap.module("Waste", *at.copies, same_start, at.large, at.roomy, at.emptied, at.slice, in_use, dup)
    heap.module("Registry", *at.anonymous, *extended, at.stale)
    at.garbage = heap.instance("Garbage", heap.instance("Garbage", at.secret), memsize=60)


@pytest.fixture(scope="package")
def planted(server, tmp_path_factory):
    """One dump, and the addresses of what is in it."""
    heap, at = Heap(base=0x7A1000000000), SimpleNamespace()
    for plant in (plant_holders, plant_running, plant_waste):
        plant(heap, at)
    at.heap = heap
    at.dump = server.load(heap.write(tmp_path_factory.mktemp("planted") / "library-planted.json"))
    at.ask = at.dump.query
    return at


@pytest.fixture(scope="package")
def series(server, tmp_path_factory):
    """Three dumps of one process. Jobs pile up, one slot is reused, and one string grows in place."""
    folder = tmp_path_factory.mktemp("series")
    heap, at = Heap(base=0x7A2000000000), SimpleNamespace(dumps=[], jobs=[])
    at.reused = heap.instance("Visit", **made("web.rb", 2, 5))
    at.transcript = heap.string("hello", **made("chat.rb", 1, 5))
    at.early = heap.instance("Upload", memsize=9000, **made("web.rb", 8, 5))
    queue, temporary = heap.array([]), heap.module("Temporary", at.early)
    heap.module("Jobs", queue)
    heap.module("Web", at.reused, at.transcript)
    heap.named("Job")

    for number, (count, release) in enumerate([(2, "v1"), (100, "v2"), (100, "v2")], 1):
        at.jobs.append(
            [heap.instance("Job", memsize=100, **made("jobs.rb", 4, 10 * number)) for _ in range(count)]
        )
        heap.refer(queue, *at.jobs[-1])
        if number > 1:
            del heap.records[heap.records[temporary]["references"].pop()]
        if number == 2:
            at.passing = heap.instance("Upload", memsize=8000, **made("web.rb", 8, 15))
            heap.refer(temporary, at.passing)
            heap.records[at.reused]["generation"] = 12
            heap.records[at.transcript].update(value="hello" * 100, bytesize=500, memsize=540)
        tags = {"library-release": release, "library-worker": str(number)}
        at.dumps.append(server.load(heap.write(folder / f"library-series-{number}.json"), tags=tags))
    return at
