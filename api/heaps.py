"""A dump's objects and references as arrays, for the questions that search all of them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import NotFoundError
from heapgraph.common.rows import Row

if TYPE_CHECKING:
    from heapgraph.loader.analysis.whatif.heap import Heap

_PAGE = 20_000


def heap_of(dump: StoredDump) -> "Heap":
    return local_heap(dump) or _from_graph(dump)


def rows_at(dump: StoredDump, heap: "Heap", addresses: list[str]) -> list[int]:
    import numpy as np

    numbers = list(dict.fromkeys(int(address, 16) for address in addresses))
    found = np.flatnonzero(np.isin(heap.address, np.array(numbers, np.uint64)))
    row_of = dict(zip(heap.address[found].tolist(), found.tolist(), strict=True))
    for address in numbers:
        if address not in row_of:
            raise NotFoundError(
                f"The dump {dump.label} has no object at {address:#x}.",
                "An address belongs to one dump; those that `leaks` prints are of the last.",
            )
    return [row_of[address] for address in numbers]


def local_heap(dump: StoredDump) -> "Heap | None":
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
