"""Names a dump's edges from the file that the agent wrote beside it. See docs/reference/formats.md."""

import json
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.limits import write_limits
from heapgraph.loader.heap.tables import HeapTables, Trait, Via
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import KeyIndex

MAGIC = b"heapgraph names "
VERSION = b"2\n"
_KNOWN_VERSIONS = (b"1\n", VERSION)  # version 1 has no stack roots
BLOCK_HEADER = struct.Struct("<II")
ENTRY_BYTES = 24
_MAX_HEADER_BYTES = 1 << 16
_VIA_OF_TAG = np.array([Via.NAME, Via.INDEX, Via.KEY, Via.NAME], np.uint8)
_STACK_ROOT_TAG = 3
PROCESS_FACTS = {
    "pid": int,
    "time": str,
    "ruby_version": str,
    "gc_count": int,
    "compact_count": int,
    "mode": str,
    "allocated_objects": int,
    "has_object_keys": bool,
    "traced_since_gc": int,
    "at_peak": bool,
    "redacted": bool,
}
# What a reader needs beside those. None of it comes from the application's data.
READER_FACTS = (
    "witnesses",
    "agent_threads",
    "forking_thread",
    "ractors",
    "tracing_stopped",
    "tracer_budget_bytes",
    "compactions_while_tracing",
)
_DAMAGED = "is damaged"


class UnusableError(Exception):
    """The message completes "The file ..."."""


class Sidecar(NamedTuple):
    """What is left for the reader to use."""

    header: dict[str, Any]
    agent_threads: Array  # rows
    witnesses: Array  # rows
    forking_thread: Array  # its row, or none
    stack_roots: tuple[Array, ...] = ()  # holder, object and name code of each, where the sidecar has any


_NO_ROWS = np.empty(0, np.int64)
NO_SIDECAR = Sidecar({}, _NO_ROWS, _NO_ROWS, _NO_ROWS)


def apply(path: Path, tables: HeapTables) -> Sidecar:
    """Name edges and record what the process said of itself, or warn and leave the tables as they are."""
    catalog = tables.catalog
    index = KeyIndex(tables.address)
    names: Vocabulary[str] = Vocabulary()
    for name in catalog.names:
        names.code(name)
    try:
        with path.open("rb") as file:
            header = read_header(file)
            witnesses = _check_witnesses(_rows(header.get("witnesses"), index), tables)
            threads = _rows(header.get("agent_threads", []), index)
            forker = _rows([header.get("forking_thread", 0)] if header.get("mode") == "fork" else [], index)
            blocks = list(_read_entries(file, path.stat().st_size, index, names, tables))
    except UnusableError as error:
        warning = (
            f"Its .names file {error}, so it was ignored and paths lack the names of constants and variables."
        )
        tables.finish(replace(catalog, warnings=[*catalog.warnings, warning]))
        return NO_SIDECAR
    stack_roots: tuple[Array, ...] = ()
    if blocks:
        owner, target, via, argument, *others = (
            np.concatenate(column) for column in zip(*blocks, strict=True)
        )
        write_limits(tables, *others[:3])
        stack_roots = tuple(others[3:])
        edge_via, edge_argument = tables.edge_via, tables.edge_argument
        is_storage = tables.traits & Trait.STORAGE.value != 0
        offsets, edge_target = tables.edge_offsets, tables.edge_target
        _name_edges(owner, target, via, argument, is_storage, offsets, edge_target, edge_via, edge_argument)
        tables.edge_via, tables.edge_argument = edge_via, edge_argument
    process = {key: header[key] for key, kind in PROCESS_FACTS.items() if type(header.get(key)) is kind}
    if "gc_count" in process:
        process["gc_runs"] = process["gc_count"]
    tables.finish(replace(catalog, names=names.words, process=process))
    return Sidecar(header, threads[threads >= 0], witnesses, forker[forker >= 0], stack_roots)


def read_header(file: IO[bytes]) -> dict[str, Any]:
    first = file.readline(_MAX_HEADER_BYTES)
    if not (first.startswith(MAGIC) and first.endswith(b"\n")):
        raise UnusableError("is not a file of names")
    if first.removeprefix(MAGIC) not in _KNOWN_VERSIONS:
        raise UnusableError("comes from a newer heapgraph")
    try:
        return dict(json.loads(file.readline(_MAX_HEADER_BYTES)))
    except (ValueError, TypeError, RecursionError):
        raise UnusableError(_DAMAGED) from None


def _rows(addresses: Any, index: KeyIndex) -> Array:
    try:
        return index.find(np.fromiter(addresses, np.uint64))
    except (ValueError, TypeError, OverflowError):
        raise UnusableError(_DAMAGED) from None


def _check_witnesses(rows: Array, tables: HeapTables) -> Array:
    """The first witness is an array of one element in this dump, the second of two, and so on."""
    if not len(rows) or rows.min() < 0 or (tables.length[rows] != np.arange(1, len(rows) + 1)).any():
        raise UnusableError(
            "cannot be matched to a cut dump" if tables.catalog.partial else "belongs to another dump"
        )
    return rows


def _read_entries(
    file: IO[bytes], size: int, index: KeyIndex, names: Vocabulary[str], tables: HeapTables
) -> Iterator[tuple[Array, ...]]:
    """Yield owner, target, via and argument of the entries whose objects are all in the dump.

    Owner, name and value of the limits follow, and then holder, object and name of the stack roots.
    """
    catalog = tables.catalog
    roots = {root.name: row for row, root in enumerate(catalog.roots, catalog.objects)}
    name_codes = np.empty(0, np.int64)

    def read(count: int) -> bytes:
        if count > size - file.tell():
            raise UnusableError("is cut short")
        return file.read(count)

    while (sizes := BLOCK_HEADER.unpack(read(BLOCK_HEADER.size))) != (0, 0):
        owners, targets, labels = np.frombuffer(read(sizes[0] * ENTRY_BYTES), "<u8").reshape(-1, 3).T
        if added := read(sizes[1]).decode(errors="replace").split("\0")[:-1]:
            name_codes = np.append(name_codes, [names.code(name) for name in added])
        via, argument = _VIA_OF_TAG[labels & 3], (labels >> 2).astype(np.int64)
        named, keyed = via == Via.NAME, via == Via.KEY
        if (argument[named] >= len(name_codes)).any():
            raise UnusableError(_DAMAGED)
        argument[named] = name_codes[argument[named]]
        argument[keyed] = index.find(argument[keyed])
        owner, target = index.find(owners), index.find(targets)
        owner[owners == 0] = roots.get("global_tbl", -1)
        known = (owner >= 0) & (target >= 0) & (argument >= 0) & (argument <= np.iinfo(np.int32).max)
        limit = (owner >= 0) & named & (targets & 1 == 1)
        root = known & (labels & 3 == _STACK_ROOT_TAG)
        known &= ~root
        edges = owner[known], target[known], via[known], argument[known].astype(np.int32)
        yield (
            *edges,
            owner[limit],
            argument[limit],
            targets[limit] >> 1,
            owner[root],
            target[root],
            argument[root],
        )


@kernel
def _name_edges(
    owner: Array,
    target: Array,
    via: Array,
    argument: Array,
    is_storage: Array,
    offsets: Array,
    edge_target: Array,
    edge_via: Array,
    edge_argument: Array,
) -> None:
    """For each run of entries with one owner, walk its edges and then those of its storage, nearest first.

    Entries with the same target wait in a list, so that each takes an edge of its own.
    """
    waiting = np.full(len(is_storage), -1, np.int32)
    behind = np.empty(len(owner), np.int32)
    visited_by = np.full(len(is_storage), -1, np.int32)
    queue = np.empty(len(is_storage) + 1, np.int32)
    start = 0
    while start < len(owner):
        end = start
        while end < len(owner) and owner[end] == owner[start]:
            end += 1
        for entry in range(end - 1, start - 1, -1):
            behind[entry] = waiting[target[entry]]
            waiting[target[entry]] = entry
        queue[0] = owner[start]
        head, tail, unplaced = 0, 1, end - start
        while head < tail and unplaced:
            for edge in range(offsets[queue[head]], offsets[queue[head] + 1]):
                held = edge_target[edge]
                entry = waiting[held]
                if entry >= 0 and edge_via[edge] != Via.CLASS.value and edge_via[edge] != Via.IS_KEY.value:
                    edge_via[edge] = via[entry]
                    edge_argument[edge] = argument[entry]
                    waiting[held] = behind[entry]
                    unplaced -= 1
                elif is_storage[held] and visited_by[held] != start:
                    visited_by[held] = start
                    queue[tail] = held
                    tail += 1
            head += 1
        for entry in range(start, end):
            waiting[target[entry]] = -1
        start = end
