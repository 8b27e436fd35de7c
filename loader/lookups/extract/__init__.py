"""Extracts the objects that a report lets its reader explore: `choosing` picks them, and this describes them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from heapgraph.common.heap_extract import ExtractedObject, Reference, Remainder
from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of
from heapgraph.loader.heap.tables import Hold, Trait
from heapgraph.loader.lookups.extract.choosing import Choice, is_reference
from heapgraph.loader.lookups.objects import TableGraph

_ALL = "(all)"
_TOP = 0  # the position of the whole heap
_MAX_LISTED = 12  # holders, and shared references, of one object
_MAX_CLASSES = 4  # in one remainder


def extract(
    graph: TableGraph, starts: Sequence[int], budget: int, with_values: bool
) -> tuple[list[ExtractedObject], dict[int, int]]:
    """About `budget` objects, around the rows `starts` and from the top down. Also return each row's position."""
    rows = np.array(Choice(graph, budget).around(starts), np.int64)
    described = _Describer(graph, rows)
    objects = [described.top(), *(described.object(row, with_values) for row in rows.tolist())]
    return objects, described.position


class _Describer:
    def __init__(self, graph: TableGraph, rows: Array) -> None:
        self._graph, self._namer = graph, Namer(graph.tables, graph.structure)
        tables, structure = graph.tables, graph.structure
        self.position = {row: at for at, row in enumerate(rows.tolist(), 1)}
        self._dominator, self._retained = structure.dominator, structure.retained_bytes
        self._retained_objects, self._reachable = structure.retained_objects, structure.reachable
        self._owner, self._owner_edge = structure.owner, structure.owner_edge
        self._bytes, self._length = tables.bytes, tables.length
        self._is_chosen = np.zeros(len(self._dominator), np.bool_)
        self._is_chosen[rows] = True
        self._remainders = self._sum_up()

        into = np.flatnonzero(self._is_chosen[graph.targets])
        # A cache or a stack scan is a holder only of what nothing else holds.
        into = into[(graph.holds[into] < Hold.FALLBACK) | (self._owner_edge[graph.targets[into]] == into)]
        into, sources = self._distinct(into[self._reachable[graph.sources(into)]])
        self._holder_counts = np.bincount(graph.targets[into], minlength=len(self._dominator))
        self._holders = self._by(graph.targets[into], sources, into)
        out = edges_of(graph.offsets, rows)
        out, sources = self._distinct(out[is_reference(graph, out)])
        is_shared = self._dominator[graph.targets[out]] != sources
        out, sources = out[is_shared], sources[is_shared]
        self._shared_counts = np.bincount(sources, minlength=len(self._dominator))
        self._shared = self._by(sources, graph.targets[out], out)

    def top(self) -> ExtractedObject:
        rows = self._reachable & (self._dominator < 0)
        retained = int(self._retained.sum(where=rows)), int(self._retained_objects.sum(where=rows))
        return ExtractedObject(
            None, _ALL, _ALL, None, None, None, 0, *retained, None, None, self._remainders[-1], [], 0, [], 0
        )

    def object(self, row: int, with_values: bool) -> ExtractedObject:
        namer, owner, dominator = self._namer, self._owner.item(row), self._dominator.item(row)
        is_object = not namer.is_root(row)
        holders = self._holders[row]
        ranked = sorted(holders, key=lambda each: (each != owner, -self._retained[each]))
        shared = sorted(self._shared[row], key=lambda each: -self._retained[each])
        if dominator < 0:
            above = Reference(_TOP, None) if self._reachable[row] else None
        else:
            above = self._reference(dominator, holders.get(dominator))
        is_shown = is_object and (with_values or not namer.has(row, Trait.HAS_VALUE))
        return ExtractedObject(
            address=namer.address(row) if is_object else None,
            label=namer.label(row),
            class_name=namer.class_name(row),
            length=self._length.item(row) if is_object and self._length[row] >= 0 else None,
            value=namer.sample(row) if is_shown else None,
            site=namer.site(row),
            bytes=self._bytes.item(row) if is_object else 0,
            retained_bytes=self._retained.item(row),
            retained_objects=self._retained_objects.item(row),
            dominator=above,
            owner=self._reference(owner, self._owner_edge.item(row)),
            remainder=self._remainders[row],
            holders=self._listed(ranked, holders),
            holder_count=self._holder_counts.item(row),
            shared=self._listed(shared, self._shared[row]),
            shared_count=self._shared_counts.item(row),
        )

    def _reference(self, row: int, edge: int | None) -> Reference | None:
        if row not in self.position:
            return None
        return Reference(self.position[row], None if edge is None else self._graph.edge_names[edge])

    def _listed(self, rows: list[int], edges: dict[int, int]) -> list[Reference]:
        return [
            Reference(self.position[row], self._graph.edge_names[edges[row]]) for row in rows[:_MAX_LISTED]
        ]

    def _distinct(self, edges: Array) -> tuple[Array, Array]:
        """One edge for each pair of different objects, and its source."""
        sources, targets = self._graph.sources(edges), self._graph.targets[edges]
        first = np.unique(sources << 32 | targets, return_index=True)[1]
        first = first[sources[first] != targets[first]]
        return edges[first], sources[first]

    def _by(self, rows: Array, others: Array, edges: Array) -> dict[int, dict[int, int]]:
        """For each row, the edge to each chosen row at the other end."""
        found: dict[int, dict[int, int]] = defaultdict(dict)
        is_chosen = self._is_chosen[others]
        for row, other, edge in zip(
            *(each[is_chosen].tolist() for each in (rows, others, edges)), strict=True
        ):
            found[row][other] = edge
        return found

    def _sum_up(self) -> dict[int, list[Remainder]]:
        """By the row of the dominator, or -1 for the top. Every root is chosen, so these are all objects."""
        above, names = self._dominator, self._graph.catalog.class_names
        rows = np.flatnonzero(self._reachable & ~self._is_chosen & ((above < 0) | self._is_chosen[above]))
        keys = above[rows].astype(np.int64) << 32 | self._graph.tables.class_name[rows]
        keys, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        sizes = np.bincount(which, self._retained[rows]).astype(np.int64)
        found: dict[int, list[Remainder]] = defaultdict(list)
        order = np.argsort(-sizes, kind="stable")
        for key, count, size in zip(*(each[order].tolist() for each in (keys, counts, sizes)), strict=True):
            listed, part = found[key >> 32], Remainder(names[key & 0xFFFFFFFF], count, size)
            if len(listed) > _MAX_CLASSES:
                last = listed.pop()
                part = Remainder(None, last.objects + count, last.retained_bytes + size)
            listed.append(part)
        return found
