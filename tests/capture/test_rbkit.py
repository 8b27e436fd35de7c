import io
import random
import socket
import sys

import igraph
import msgpack
import numpy as np
import pytest

from heapgraph import CaptureError, DumpError, UsageError
from heapgraph.api.live import attach, take_dumps
from heapgraph.capture import rbkit as client
from heapgraph.common import rbkit
from heapgraph.loader.exporters.rbkit import write
from support.heaps import read_tables
from support.live import Heap, Notes, ruby_process, until
from support.rbkit_server import replaying, truth


def snapshot(objects, total=None):
    """A file's bytes, from (id, class, references) triples."""
    output = io.BytesIO()
    entries = [{3: number, 4: name, 5: held, 6: "a.rb", 7: 1, 8: 40} for number, name, held in objects]
    rbkit.SnapshotWriter(output, {"pid": 7}, 1e9).write(entries, total or len(entries))
    return output.getvalue()


def read(content, tmp_path, **options):
    (tmp_path / "1.rbkit").write_bytes(content)
    return read_tables(tmp_path / "1.rbkit", tmp_path, **options)


def retained(heap, address):
    """Objects and bytes that one object dominates, by igraph."""
    sources = np.repeat(np.arange(len(heap.offsets) - 1), np.diff(heap.offsets))
    graph = igraph.Graph(np.column_stack([sources, heap.targets]).tolist(), directed=True)
    parents = graph.dominator(heap.catalog.objects)
    tree = igraph.Graph(
        [(int(parent), row) for row, parent in enumerate(parents) if parent >= 0], directed=True
    )
    rows = tree.subcomponent(heap.tables.address.tolist().index(address), mode="out")
    return len(rows), heap.tables.bytes[rows].sum()


@pytest.mark.parametrize(("wire", "counts"), [("2.1", [3164, 4176]), ("0.1.10", [3102, 4114])])
def test_snapshots_hold_what_the_process_reported(wire, counts, tmp_path):
    expected = truth(wire)
    with replaying(wire) as server, attach(server.address, allow_crash=True) as process:
        taken = take_dumps(process, tmp_path, count=2, every=0, trace=True)
        assert process.stats().lost_frames == 0
    assert [command for command in server.commands if command != "handshake"] == [
        "start_memory_profile",
        *["trigger_gc", "objectspace_snapshot"] * 2,
        "stop_memory_profile",
    ]
    before, after = (Heap(dump.file) for dump in taken)
    assert [before.catalog.objects, after.catalog.objects] == counts
    assert "Session" not in before.catalog.class_names
    sessions, address = after.instances("Session"), after.tables.address
    assert sorted(address[sessions]) == sorted(expected["session_ids"])
    assert {after.catalog.sites[site][:2] for site in after.tables.site[sessions]} == {("app.rb", 15)}
    assert retained(after, expected["registry_id"]) == (1002, 45_320)
    assert address[after.module("Session")] == expected["session_class_id"]
    assert address[after.module("Object")] == expected["object_class_id"]
    assert len(after.reachable()) == counts[1] + 1
    assert after.catalog.process["pid"] == expected["pid"]
    assert "dominators and retained sizes are approximate" in after.catalog.warnings[0]


def test_live_counts_follow_the_events(tmp_path):
    with replaying() as server, attach(server.address, allow_crash=True) as process:
        process.trace_allocations(True)
        process.dump(tmp_path / "1.rbkit")
        until(lambda: process.class_counts().get("Scratch") == 300)
        process.collect_garbage()
        until(lambda: "Scratch" not in process.class_counts())
        assert process.class_counts()["Session"] == 500
        stats = process.stats()
    assert (stats.live_slots, stats.free_slots, stats.gc_runs, stats.tracing) == (5595, 4187, 2, True)
    assert server.commands[-1] == "stop_memory_profile"


def test_nothing_that_can_crash_is_sent_without_consent(tmp_path):
    with replaying() as server, attach(server.address) as process:
        for action in (lambda: process.dump(tmp_path / "1.rbkit"), lambda: process.trace_allocations(True)):
            with pytest.raises(CaptureError, match=r"crashes Ruby 2\.7 and later"):
                action()
    assert server.commands == ["handshake"]


def test_lost_frames_are_reported(tmp_path):
    progress = Notes()
    with (
        replaying(edit=lambda message, frame: [] if message[9] in (1, 2) else [frame]) as server,
        attach(server.address, allow_crash=True, progress=progress) as process,
    ):
        process.dump(tmp_path / "1.rbkit")
        assert process.stats().lost_frames == 2
    assert progress.notes == ["Lost 2 of rbkit's frames, so counts by class may be wrong from here on."]


@pytest.mark.parametrize(
    ("instead", "message"),
    [
        (lambda message: [], "nothing arrived. Lost frames: 1"),
        (
            lambda message: [msgpack.packb(message | {2: [e for e in message[2] if e[0] == 5][:1]})],
            "1,000 of 3,164 objects",
        ),
        (lambda message: [b"\xc1"], "Cannot understand"),
    ],
)
def test_a_snapshot_with_a_hole_leaves_no_file(instead, message, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "NEXT_PART_SECONDS", 0.5)
    with (
        replaying(edit=lambda message, frame: instead(message) if message[9] == 3 else [frame]) as server,
        attach(server.address, allow_crash=True) as process,
    ):
        process.collect_garbage()
        until(process.class_counts)
        with pytest.raises(CaptureError, match=message):
            process.dump(tmp_path / "1.rbkit", gc=False)
    assert list(tmp_path.iterdir()) == []


def test_silence_a_bad_address_and_a_missing_extra_are_explained(monkeypatch):
    monkeypatch.setattr(client, "HANDSHAKE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = "rbkit://127.0.0.1:{0}:{0}".format(mute.getsockname()[1])
        with pytest.raises(CaptureError, match="did not answer `handshake`"):
            attach(address)
        with pytest.raises(UsageError, match="not an rbkit address"):
            attach(f"{address}/path")
        monkeypatch.setitem(sys.modules, "zmq", None)
        with pytest.raises(CaptureError, match="takes pyzmq"):
            attach(address)


@pytest.mark.parametrize("ports", ["0", "65535", "71091", "5555:71092"])
def test_a_port_out_of_range_is_refused(ports):
    with pytest.raises(UsageError, match="not an rbkit address"):
        client._endpoints(f"rbkit://127.0.0.1:{ports}")


def test_the_stand_in_root_holds_no_more_than_it_must(tmp_path):
    tail_then_cycle = [
        (1, "A", []),
        (2, "B", [1, 3]),
        (3, "C", [2, 999]),
        (4, "D", [5]),
        (5, "E", []),
        (6, "F", [6]),
    ]
    tables = read(snapshot(tail_then_cycle), tmp_path)
    assert tables.address[tables.edge_target[tables.edge_offsets[-2] :]].tolist() == [2, 4, 6]


def test_an_export_reads_back_with_the_same_objects_and_references(tmp_path):
    with ruby_process(
        "class Kept; end; KEPT = Array.new(1500) { Kept.new }", env={"HEAPGRAPH_TRACE": "1"}
    ) as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/1.json")')
    original = Heap(tmp_path / "1.json")
    with (tmp_path / "1.rbkit").open("wb") as output:
        write(original.tables, output)
    copy = Heap(tmp_path / "1.rbkit")

    def facts(heap):
        tables, sites = heap.tables, [*(site[:2] for site in heap.catalog.sites), None]
        held = [sorted(part) for part in np.split(heap.targets, heap.offsets[1:])[: heap.catalog.objects]]
        names = [heap.catalog.class_names[code] for code in tables.class_name]
        return (
            tables.address.tolist(),
            tables.bytes.tolist(),
            names,
            [sites[site] for site in tables.site],
            held,
        )

    assert facts(copy) == facts(original)
    assert [copy.module(name) for name in ("Kept", "Object")] == [
        original.module(name) for name in ("Kept", "Object")
    ]


SMALL = [(1, "Class", []), (2, "Array", [3, 4]), (3, "Item", [1]), (4, "Item", [1])]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (snapshot(SMALL)[:-3], "stops in the middle of the message"),
        (snapshot(SMALL, total=9), "with 4 of 9 objects"),
        (snapshot(SMALL, total=2), "more objects than its total"),
        (snapshot([]), "no snapshot"),
        (snapshot(SMALL * 2), "lists some objects twice"),
        (snapshot([(-1, "A", [])]), "out of range"),
        (snapshot([(1, "A", ["x"])]), "out of range"),
        (snapshot([(1, 5, [])]), "class name has the wrong type"),
        (snapshot(SMALL) + b"\xdd\x7f\xff\xff\xff" * 500, "stops in the middle"),
        (snapshot(SMALL) + b"\x91" * 5000, "nests hundreds of levels deep"),
        (snapshot(SMALL) + b"\xc1", "not valid msgpack"),
        (snapshot(SMALL, total=10**9), "over 500,000,000 objects, the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(content, message, tmp_path):
    with pytest.raises(DumpError, match=message):
        read(content, tmp_path)


@pytest.mark.parametrize("claim", [b"\xdb", b"\xdd"], ids=["string", "array"])
def test_an_endless_message_is_not_read_to_its_end(claim, monkeypatch):
    monkeypatch.setattr(rbkit, "MAX_MESSAGE_BYTES", 1 << 20)
    stream = io.BytesIO(claim + b"\x7f\xff\xff\xff" + bytes(4 << 20))
    with pytest.raises(rbkit.ProtocolError, match="a message is over 1 MiB, the limit"):
        next(rbkit.split(stream))
    assert stream.tell() == 2 << 20


def test_a_short_snapshot_loads_on_request_and_a_second_one_is_mentioned(tmp_path):
    assert read(snapshot(SMALL, total=9), tmp_path, allow_truncated=True).catalog.partial
    assert "only the first was read" in read(snapshot(SMALL) * 2, tmp_path).catalog.warnings[0]


def test_random_damage_gives_a_heap_or_a_dump_error(tmp_path):
    chance = random.Random(6)
    outcomes = set()
    for _ in range(400):
        content = bytearray(snapshot(SMALL))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content))
            content[at : at + chance.choice([0, 1, 1, 1, 4])] = chance.randbytes(1)
        try:
            tables = read(content, tmp_path)
            assert set(tables.edge_target) == set(range(tables.catalog.objects))
            outcomes.add("read")
        except DumpError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
