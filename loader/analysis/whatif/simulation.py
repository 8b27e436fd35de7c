"""Marks the heap as the GC would after some objects were emptied."""

from enum import IntEnum

import numpy as np

from heapgraph.common.notation import ANY_ELEMENT, Hop, path_text
from heapgraph.common.rows import Row
from heapgraph.loader.analysis.whatif.heap import Heap
from heapgraph.loader.analysis.whatif.marking import Marking
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of, sources_of
from heapgraph.loader.heap.tables import CALL_CACHE, Hold, Trait, Via

_CUT = max(Hold) + 1
_NO_HOLD = _CUT + 1
_COLLECTION = 8  # objects from which a holder is always listed by itself
_CROWD = 5  # from this many small holders of one class on, they are listed together
_MAX_HOPS = 100


class Reachability(IntEnum):
    GARBAGE = 0  # before the change already
    HELD = 1
    CACHED = 2  # only by way of a VM cache or a stack scan
    PRESUMED = 3  # only by a root that the dump omits
    FREED = 4


def freed_by_each(heap: Heap, groups: list[Array]) -> list[Array]:
    """The rows that emptying each group of rows by itself would free, in about one pass for all groups."""
    cleared = np.concatenate(groups)
    held = _held_without(heap, _contents(heap, cleared), Hold.PRESUMED).marks
    if not held[cleared].all() or len(set(cleared.tolist())) < len(cleared):  # the groups overlap or nest
        return [Simulation(heap, rows).freed for rows in groups]
    behind = []
    for rows in groups:
        search = Marking(heap.offsets, heap.targets, heap.holds, held.copy())
        search.spread(_contents(heap, rows), _CUT, Reachability.FREED.value)
        behind.append(np.flatnonzero(search.marks == Reachability.FREED.value))
    holding_groups = np.bincount(np.concatenate(behind))
    return [rows[holding_groups[rows] == 1] for rows in behind]


def _contents(heap: Heap, rows: Array) -> Array:
    """The edges that emptying these rows cuts."""
    edges = edges_of(heap.offsets, rows)
    return edges[heap.via[edges] != Via.CLASS]  # type: ignore[no-any-return]


def _weak_edges(heap: Heap) -> Array:
    """A call cache names the class that it is for, but the GC clears the cache rather than keep the class."""
    code = heap.class_names.index(CALL_CACHE) if CALL_CACHE in heap.class_names else -1
    edges = edges_of(heap.offsets, np.flatnonzero(heap.class_name == code))
    return edges[heap.is_module[heap.targets[edges]]]


def _held_without(heap: Heap, cut: Array, weakest: Hold) -> Marking:
    holds = heap.holds.copy()
    holds[cut] = _CUT
    holds[_weak_edges(heap)] = _NO_HOLD
    marks = np.zeros(len(heap.offsets) - 1, np.uint8)
    marks[heap.objects :] = Reachability.HELD
    search = Marking(heap.offsets, heap.targets, holds, marks)
    search.spread(np.arange(heap.offsets[heap.objects], len(holds)), weakest.value, Reachability.HELD.value)
    return search


class Simulation:
    def __init__(self, heap: Heap, rows: Array) -> None:
        self._heap, self._cleared = heap, rows
        self._cut = _contents(heap, rows)
        search = _held_without(heap, self._cut, Hold.CODE)
        self.reachability = search.marks
        weak = np.flatnonzero(search.holds > Hold.CODE.value)
        # Each round allows a weaker kind of edge. What only the cut ones reach is freed.
        for weakest, reachability in (
            (Hold.FALLBACK, Reachability.CACHED),
            (Hold.PRESUMED, Reachability.PRESUMED),
            (_CUT, Reachability.FREED),
        ):
            weak = weak[self.reachability[heap.targets[weak]] == 0]
            search.spread(self._from_live(weak), int(weakest), reachability.value)
        self._reached_by = search.reached_by
        self.freed = np.flatnonzero(self.reachability == Reachability.FREED.value)

    def by_class(self) -> list[Row]:
        heap = self._heap
        classes = heap.class_name[self.freed]
        counts, sizes = np.bincount(classes), np.bincount(classes, heap.bytes[self.freed])
        rows: list[Row] = [
            {"class": heap.class_names[code], "objects": int(counts[code]), "bytes": int(sizes[code])}
            for code in np.flatnonzero(counts).tolist()
        ]
        return sorted(rows, key=lambda row: (-row["bytes"], row["class"]))

    def weakly_held(self) -> Array:
        """The rows under the cleared objects that would be freed too, but for a cache or a stack scan."""
        heap = self._heap
        is_cached = self.reachability == Reachability.CACHED.value
        search = Marking(heap.offsets, heap.targets, heap.holds, (~is_cached).astype(np.uint8))
        search.spread(self._lost_edges(self.freed), Hold.CODE.value, 1)
        return np.flatnonzero(is_cached & (search.marks == 1))

    def survivors(self) -> Array:
        """The rows that stay alive although cleared or freed objects referred to them, less constants and VM code."""
        heap = self._heap
        edges = self._lost_edges(self.freed[~self._is_runtime(self.freed)])
        is_referred = np.zeros(len(self.reachability), np.bool_)
        is_referred[heap.targets[edges[heap.via[edges] != Via.CLASS]]] = True
        is_referred[self._cleared] = is_referred[self.freed] = False
        rows = np.flatnonzero(is_referred & (self.reachability != 0))
        is_constant = heap.traits[rows] & Trait.CONSTANT.value != 0
        return rows[~is_constant & (heap.is_module[rows] | ~self._is_runtime(rows))]  # type: ignore[no-any-return]

    def holders(self, survivors: Array, limit: int) -> list[Row]:
        """Each survivor's holder nearest to a root, which never depends on a cleared object."""
        heap = self._heap
        holder = self._visible_holders(survivors)
        distinct, which, counts = np.unique(holder, return_inverse=True, return_counts=True)
        classes = heap.class_name[np.minimum(distinct, heap.objects - 1)].astype(np.int64)
        is_small = (counts < _COLLECTION) & (distinct < heap.objects)
        in_crowd = is_small & (np.bincount(classes, is_small)[classes] >= _CROWD)
        _, group = np.unique(np.where(in_crowd, -1 - classes, distinct), return_inverse=True)
        totals, sizes = np.bincount(group, counts), np.bincount(group[which], heap.bytes[survivors])
        rows = []
        for code in np.lexsort((-sizes, -totals))[:limit].tolist():
            members, held = np.flatnonzero(group == code), survivors[group[which] == code]
            row = int(distinct[members[np.argmax(counts[members])]])
            rows.append(
                {
                    **self.describe(row),
                    "path": self._path(row, any_element=len(members) > 1),
                    "holders": len(members),
                    "objects": len(held),
                    "bytes": int(sizes[code]),
                    "held_class": heap.class_names[np.argmax(np.bincount(heap.class_name[held]))],
                    "fallback": bool((self.reachability[held] == Reachability.CACHED.value).all()),
                }
            )
        return rows

    def describe(self, row: int) -> Row:
        heap = self._heap
        if row >= heap.objects:
            return {"address": None, "label": heap.label(row), "length": None}
        length = int(heap.length[row])
        return {
            "address": hex(heap.address[row]),
            "label": heap.label(row),
            "length": length if length >= 0 else None,
        }

    def _lost_edges(self, freed: Array) -> Array:
        return np.concatenate((self._from_live(self._cut), edges_of(self._heap.offsets, freed)))

    def _from_live(self, edges: Array) -> Array:
        return edges[self.reachability[sources_of(self._heap.offsets, edges)] != 0]  # type: ignore[no-any-return]

    def _is_runtime(self, rows: Array) -> Array:
        kind = self._heap.traits[rows] & (Trait.INTERNAL | Trait.STORAGE)
        return (kind == Trait.INTERNAL.value) | self._heap.is_module[rows]  # type: ignore[no-any-return]

    def _visible_holders(self, rows: Array) -> Array:
        """Storage cannot be cleared, but the object that it is part of can."""
        heap = self._heap
        holder = sources_of(heap.offsets, self._reached_by[rows])
        hidden = np.arange(len(rows))
        for _ in range(_MAX_HOPS):
            hidden = hidden[holder[hidden] < heap.objects]
            hidden = hidden[heap.traits[holder[hidden]] & Trait.STORAGE.value != 0]
            holder[hidden] = sources_of(heap.offsets, self._reached_by[holder[hidden]])
        return holder

    def _path(self, row: int, any_element: bool) -> str:
        heap = self._heap
        hops: list[Hop] = []
        while row < heap.objects and not heap.has(row, Trait.CONSTANT) and len(hops) < _MAX_HOPS:
            edge = self._reached_by[row]
            via = heap.edge_name(int(edge))
            via = ANY_ELEMENT if any_element and via and via.startswith("[") else via
            hops.append(
                Hop(heap.label(row), via, False, heap.has(row, Trait.CONTAINER), heap.has(row, Trait.STORAGE))
            )
            row = int(sources_of(heap.offsets, edge))
        hops.append(Hop(heap.label(row) if len(hops) < _MAX_HOPS else "…", is_root=row >= heap.objects))
        return path_text(hops[::-1])
