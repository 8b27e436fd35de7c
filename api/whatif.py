"""Answers `whatif`: what emptying some objects would free."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from heapgraph.api.stored import StoredDump
from heapgraph.common.arguments import parse_addresses
from heapgraph.common.errors import NotFoundError
from heapgraph.common.rows import Row

if TYPE_CHECKING:
    from heapgraph.loader.analysis.whatif.heap import Heap

_PAGE = 20_000


@dataclass(frozen=True)
class WhatIf:
    dump: str
    cleared: list[Row]  # address, label, length
    freed_objects: int
    freed_bytes: int  # without the cleared objects' own buffers
    classes: list[Row]  # what is freed, largest first: class, objects, bytes
    surviving_objects: int  # that the cleared and the freed objects refer to, and that something else holds
    still_held_by: list[Row]  # address, label, length, path, holders, objects, bytes, held_class, fallback
    weakly_held_objects: int  # not counted as freed, but only a VM cache or a stack scan holds them
    weakly_held_bytes: int
    warnings: list[str]


def whatif(dump: StoredDump, *addresses: str | int, limit: int = 10) -> WhatIf:
    """What the next GC would free if these objects lost every reference but the one to their class.

    `limit` is for the list of remaining holders.
    """
    numbers = parse_addresses(addresses)
    dump.require("roots")
    heap = kept_heap(dump) or _from_graph(dump)
    return _answer(dump, heap, rows_at(dump, heap, numbers), limit)


def _answer(dump: StoredDump, heap: "Heap", rows: list[int], limit: int) -> WhatIf:
    import numpy as np

    from heapgraph.loader.analysis.whatif.clearing import Clearing, Fate

    clearing = Clearing(heap, np.array(rows))
    survivors, weakly_held = clearing.survivors(), clearing.weakly_held()
    warnings = []
    for row in rows:
        name = f"{heap.label(row)} {heap.address[row]:#x}"
        if clearing.fate[row] == Fate.GARBAGE:
            warnings.append(f"No GC root reaches {name}, so clearing it changes nothing.")
        elif heap.is_module[row]:
            warnings.append(f"{name} is a class or module: emptying it takes its methods and constants too.")
    if (clearing.fate[survivors] == Fate.PRESUMED).any():
        warnings.append(
            "Some objects are not counted as freed because a root that the dump omits probably holds them."
        )
    return WhatIf(
        dump=dump.label,
        cleared=[clearing.describe(row) for row in rows],
        freed_objects=len(clearing.freed),
        freed_bytes=int(heap.bytes[clearing.freed].sum()),
        classes=clearing.by_class(),
        surviving_objects=len(survivors),
        still_held_by=clearing.holders(survivors, limit),
        weakly_held_objects=len(weakly_held),
        weakly_held_bytes=int(heap.bytes[weakly_held].sum()),
        warnings=warnings,
    )


def rows_at(dump: StoredDump, heap: "Heap", addresses: list[int]) -> list[int]:
    import numpy as np

    found = np.flatnonzero(np.isin(heap.address, np.array(addresses, np.uint64)))
    row_of = dict(zip(heap.address[found].tolist(), found.tolist(), strict=True))
    for address in addresses:
        if address not in row_of:
            raise NotFoundError(
                f"The dump {dump.label} has no object at {address:#x}.",
                "An address belongs to one dump; those that `leaks` prints are of the last.",
            )
    return [row_of[address] for address in addresses]


def kept_heap(dump: StoredDump) -> "Heap | None":
    from heapgraph.loader.analysis.whatif.heap import from_tables

    tables = dump.local_tables()
    return from_tables(tables) if tables else None


def _from_graph(dump: StoredDump) -> "Heap":
    from heapgraph.loader.analysis.whatif.heap import from_rows

    def pages() -> Iterator[list[Row]]:
        with dump.store.progress.step(f"Reading {dump.label} back from Neo4j", dump.info.objects) as advance:
            past = ""
            while rows := dump.query("object-table", past=past, limit=_PAGE):
                yield rows
                advance(len(rows))
                past = rows[-1]["address"]

    return from_rows(pages(), dump.query("root-table"))
