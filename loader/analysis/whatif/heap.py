"""The part of a heap that `whatif` and the path search need, from the parsed tables or from rows of the graph.

Nothing here may import numba: on all but large heaps, that alone takes longer than the answer.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from heapgraph.common.notation import CLASS_EDGE
from heapgraph.common.rows import Row
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.tables import HeapTables, Hold, Trait, Via
from heapgraph.loader.heap.values import EdgeNames

_MODULES = ("CLASS", "MODULE")


@dataclass
class Heap:
    """Columns as in `HeapTables`: the objects, then the roots as further sources of edges."""

    address: Array
    bytes: Array
    length: Array
    traits: Array
    is_module: Array
    class_name: Array
    class_names: list[str]
    root_labels: list[str]
    offsets: Array
    targets: Array
    holds: Array
    via: Array
    module_name: Callable[[int], str | None]  # of a row
    edge_name: Callable[[int], str | None]

    @property
    def objects(self) -> int:
        return len(self.address)

    def label(self, row: int) -> str:
        if row >= self.objects:
            return self.root_labels[row - self.objects]
        return (self.is_module[row] and self.module_name(row)) or self.class_names[self.class_name[row]]

    def has(self, row: int, trait: Trait) -> bool:
        return row < self.objects and bool(self.traits[row] & trait)


def from_tables(tables: HeapTables) -> Heap:
    catalog, name = tables.catalog, tables.name
    return Heap(
        address=tables.address,
        bytes=tables.bytes,
        length=tables.length,
        traits=tables.traits,
        is_module=np.array([word in _MODULES for word in catalog.types])[tables.type],
        class_name=tables.class_name,
        class_names=catalog.class_names,
        root_labels=[root.label for root in catalog.roots],
        offsets=tables.edge_offsets,
        targets=tables.edge_target,
        holds=tables.edge_hold,
        via=tables.edge_via,
        module_name=lambda row: catalog.names[name[row]] if name[row] >= 0 else None,
        edge_name=EdgeNames(tables).__getitem__,
    )


def from_rows(pages: Iterable[list[Row]], roots: list[Row]) -> Heap:
    """From the rows of `object-table`, page by page, and those of `root-table`."""
    classes: Vocabulary[str] = Vocabulary()
    names: Vocabulary[str | None] = Vocabulary()
    modules: dict[int, str] = {}
    parts: dict[str, list[Array]] = {}

    def add(column: str, dtype: type, values: Iterable[Any]) -> None:
        parts.setdefault(column, []).append(np.fromiter(values, dtype))

    def add_edges(rows: list[Row]) -> None:
        add("degree", np.int64, (len(row["targets"]) for row in rows))
        add("target", np.uint64, (int(address, 16) for row in rows for address in row["targets"]))
        add("name", np.int32, (names.code(name) for row in rows for name in row["names"]))
        add("hold", np.uint8, (_hold(row, is_fallback) for row in rows for is_fallback in row["fallbacks"]))

    for rows in pages:
        add("address", np.uint64, (int(row["address"], 16) for row in rows))
        add("bytes", np.int64, (row["bytes"] for row in rows))
        add("length", np.int64, (row["length"] for row in rows))
        add("class", np.int32, (classes.code(row["class"]) for row in rows))
        add("traits", np.uint16, map(_traits, rows))
        add("module", np.bool_, (row["type"] in _MODULES for row in rows))
        modules |= {int(row["address"], 16): row["label"] for row in rows if row["type"] in _MODULES}
        add_edges(rows)
    add_edges(roots)

    columns = {column: np.concatenate(arrays) for column, arrays in parts.items()}
    address, name = columns["address"], columns["name"]
    order = np.argsort(address).astype(np.int32)
    return Heap(
        address=address,
        bytes=columns["bytes"],
        length=columns["length"],
        traits=columns["traits"],
        is_module=columns["module"],
        class_name=columns["class"],
        class_names=classes.words,
        root_labels=[root["label"] for root in roots],
        offsets=np.concatenate(([0], np.cumsum(columns["degree"]))),
        targets=order[np.searchsorted(address[order], columns["target"])],
        holds=columns["hold"],
        via=np.where(name == names.code(CLASS_EDGE), Via.CLASS, Via.NAME).astype(np.uint8),
        module_name=lambda row: modules[int(address[row])],
        edge_name=lambda edge: names.words[name[edge]],
    )


def _traits(row: Row) -> int:
    return int(
        Trait.INTERNAL * row["internal"]
        | Trait.STORAGE * row["storage"]
        | Trait.CONSTANT * row["constant"]
        | Trait.CONTAINER * (row["type"] in ("ARRAY", "HASH"))
    )


def _hold(source: Row, is_fallback: bool | None) -> Hold:
    """The graph tells no more than these three apart, and no more is needed."""
    return Hold.PRESUMED if source.get("probable") else Hold.FALLBACK if is_fallback else Hold.DATA
