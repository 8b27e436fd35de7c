"""The object level of the graph, read from the tables a few rows at a time."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from heapgraph.common.rows import Row
from heapgraph.loader.analysis.structure import SPELLED_OUT_DEPTH, Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of, sources_of
from heapgraph.loader.heap.tables import MODULE_TYPES, OBJECT_FLAGS, HeapTables, Hold, Via, permanent_classes
from heapgraph.loader.heap.values import EdgeNames, Values


class TableGraph:
    """Rows are those of the tables: the objects, then the roots."""

    def __init__(self, tables: HeapTables) -> None:
        self.tables, self.structure, self.catalog = tables, Structure(tables.folder), tables.catalog
        self.count = tables.catalog.objects
        self.offsets, self.targets, self.holds = tables.edge_offsets, tables.edge_target, tables.edge_hold
        self.edge_names = EdgeNames(tables)
        self._values = Values(tables)
        self._owner, self._owner_edge = self.structure.owner, self.structure.owner_edge
        self._chain_head, self._depth = self.structure.chain_head, self.structure.depth

    def rows_at(self, addresses: Sequence[str]) -> Array:
        """Of those that there are, in the order of the tables."""
        wanted = np.array([int(address, 16) for address in addresses], np.uint64)
        return np.flatnonzero(np.isin(self.tables.address, wanted))

    def nodes(self, rows: Array | list[int]) -> list[Row]:
        """The properties of each `Object` or `Root` node."""
        rows = np.asarray(rows, np.int64)
        in_heap = rows.clip(max=self.count - 1)
        own = ("address", "type", "class_name", "name", "traits", "bytes", "length", "generation")
        columns = [getattr(self.tables, name)[in_heap].tolist() for name in own]
        derived = ("retained_bytes", "retained_objects", "reachable", "route")
        columns += [getattr(self.structure, name)[rows].tolist() for name in derived]
        return [self._node(*figures) for figures in zip(rows.tolist(), *columns, strict=True)]

    def node(self, row: int) -> Row:
        return self.nodes([row])[0]

    def owns(self, row: int) -> tuple[int, Row]:
        """The start of the OWNS relationship into a row, or -1, and its properties."""
        owner, head, depth = self._owner.item(row), self._chain_head.item(row), self._depth.item(row)
        if owner < 0:
            return -1, {}
        if head >= 0 and depth > SPELLED_OUT_DEPTH and (skipped := depth - self._depth.item(head) - 1) > 0:
            return head, {"skipped": skipped}
        return owner, {"name": self.edge_names[self._owner_edge.item(row)]}

    def edges_from(self, row: int) -> Array:
        return self._as_references(edges_of(self.offsets, np.array([row])))

    def edges_into(self, rows: Array | list[int]) -> Array:
        is_wanted = np.zeros(len(self._owner), np.bool_)
        is_wanted[rows] = True
        return self._as_references(np.flatnonzero(is_wanted[self.targets]))

    def sources(self, edges: Array) -> Array:
        return sources_of(self.offsets, edges)

    def address_order(self, rows: Array) -> Array:
        """Sorts as Cypher sorts the addresses' text. Roots have none, and come last."""
        address = self.tables.address.take(rows, mode="clip")
        for _ in range(15):
            address = np.where(address >> np.uint64(60), address, address << np.uint64(4))
        return np.where(rows < self.count, address, np.iinfo(np.uint64).max)

    def _as_references(self, edges: Array) -> Array:
        """The edges that become REFERENCES: not presumed, not to a permanent class, and not a nameless repeat."""
        via = self.tables.edge_via[edges]
        is_left_out = (via == Via.CLASS) & np.isin(self.targets[edges], self._permanent)
        is_kept = (self.holds[edges] != Hold.PRESUMED) & ~is_left_out
        edges, via = edges[is_kept], via[is_kept]
        is_wanted = (via != Via.UNKNOWN) & (via != Via.INDEX)
        is_wanted[np.unique(self.sources(edges) << 32 | self.targets[edges], return_index=True)[1]] = True
        wanted: Array = edges[is_wanted]
        return wanted

    @cached_property
    def _permanent(self) -> Array:
        return np.flatnonzero(permanent_classes(self.tables))

    def _node(self, row: int, *figures: int) -> Row:
        address, type_code, class_code, name, traits, size, length, generation, *derived = figures
        retained_bytes, retained_objects, reachable, route = derived
        catalog, retained = (
            self.catalog,
            {"retained_bytes": retained_bytes, "retained_objects": retained_objects},
        )
        if row >= self.count:
            return catalog.roots[row - self.count]._asdict() | retained
        own_name = catalog.names[name] if name >= 0 else None
        is_module = catalog.types[type_code] in MODULE_TYPES
        node = {
            "address": hex(address),
            "type": catalog.types[type_code],
            "class": catalog.class_names[class_code],
            "label": own_name if is_module and own_name is not None else catalog.class_names[class_code],
            "bytes": size,
            "reachable": reachable,
            "route": route,
            "length": length if length >= 0 else None,
            "value": self._values[row] or None,
            "block": None if is_module else own_name,
            "generation": generation if generation >= 0 else None,
        }
        flags = {flag.name.lower(): True for flag in OBJECT_FLAGS if traits & flag}
        return {key: value for key, value in node.items() if value is not None} | retained | flags
