"""Chooses the objects that a reader is likely to open: the largest, and a few of each kind near a suspect."""

import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of
from heapgraph.loader.heap.tables import CODE, METHOD, Hold, Trait, Via
from heapgraph.loader.lookups.objects import TableGraph

_TOP = -1  # as a dominator
_CHILDREN, _TOP_CHILDREN = 16, 150
_OF_ONE_CLASS = 3  # more are listed only if they are large
_LARGE_SHARE = 0.02  # of what their dominator retains
_SHARED = 4
_HOLDERS = 8
_PER_START = 200
_MAX_DEPTH = 48  # so that a linked list does not take the whole budget


def is_reference(graph: TableGraph, edges: Array) -> Array:
    """Not to an object's class, and not out of a cache."""
    found: Array = (graph.tables.edge_via[edges] != Via.CLASS) & (graph.holds[edges] < Hold.FALLBACK)
    return found


class Choice:
    def __init__(self, graph: TableGraph, budget: int) -> None:
        self._graph, self._budget = graph, budget
        structure, roots = graph.structure, (0, len(graph.catalog.roots))
        self._dominator, self._owner = structure.dominator, structure.owner
        self._retained, self._reachable = structure.retained_bytes, structure.reachable
        self._class_name = np.pad(graph.tables.class_name, roots, constant_values=-1)
        self._is_constant = np.pad(graph.tables.traits & Trait.CONSTANT.value != 0, roots)
        names = graph.catalog.class_names
        self._code_classes = {code for code, name in enumerate(names) if name in (CODE, METHOD)}
        rows = np.flatnonzero(self._reachable).astype(np.int32)
        self._by_dominator = rows[np.argsort(self._dominator[rows], kind="stable")]
        self._dominators = self._dominator[self._by_dominator]
        self._chosen = dict.fromkeys(range(graph.count, len(self._owner)))

    def around(self, starts: Sequence[int]) -> list[int]:
        """The earlier of `starts` matter more. They get up to two thirds of the budget."""
        for_starts = 2 * self._budget // 3
        for row in starts:
            if len(self._chosen) < for_starts // 2:
                self._add(row)
        starts = [row for row in starts if row in self._chosen]
        near = list(starts)
        for row in starts:
            near += self._descend(row, min(len(self._chosen) + _PER_START, for_starts * 9 // 10))
        self._add_holders(near, for_starts)
        self._descend(_TOP, self._budget)
        return list(self._chosen)

    def _add(self, row: int) -> None:
        """With the dominators and the owners that lead to it."""
        pending = [row]
        for each in pending:
            if each >= 0 and each not in self._chosen and len(pending) < 4 * _MAX_DEPTH:
                self._chosen[each] = None
                pending += (self._dominator.item(each), self._owner.item(each))

    def _descend(self, start: int, limit: int) -> list[int]:
        """Open what retains most, until `limit` rows are chosen. Return what the start itself holds."""
        queue, opened, first = [(0, 0, start)], set(), list[int]()
        while queue and len(self._chosen) < limit:
            _, depth, row = heapq.heappop(queue)
            if row in opened or depth > _MAX_DEPTH or (row != _TOP and self._is_code(row)):
                continue
            opened.add(row)
            # What two holders share, neither dominates. So near a suspect, references count too.
            shared = self._shared(row) if start != _TOP else []
            held = [*self._children(row), *shared]
            first = first if depth else held
            for each in held:
                self._add(each)
                # A shared object may be the whole application, and is no part of what was asked for.
                if each not in shared or (not depth and not self._is_constant[each]):
                    weight = self._retained.item(each)
                    weight = min(weight, self._retained.item(row)) if each in shared else weight
                    heapq.heappush(queue, (-weight, depth + 1, each))
        return first

    def _is_code(self, row: int) -> bool:
        return self._class_name.item(row) in self._code_classes

    def _children(self, row: int) -> list[int]:
        first, end = np.searchsorted(self._dominators, np.array([row, row + 1], np.int32))
        rows = self._by_dominator[first:end]
        if row == _TOP:
            return self._largest(rows, _TOP_CHILDREN, large=0)
        return self._largest(rows, _CHILDREN, large=_LARGE_SHARE * self._retained.item(row))

    def _shared(self, row: int) -> list[int]:
        edges = edges_of(self._graph.offsets, np.array([row]))
        rows = _distinct(self._graph.targets[edges[is_reference(self._graph, edges)]])
        return self._largest(rows[self._dominator[rows] != row], _SHARED, large=np.inf)

    def _largest(self, rows: Array, most: int, large: float) -> list[int]:
        """By what they retain. Under `large`, a few stand for their class."""
        rows = rows[np.argsort(-self._retained[rows], kind="stable")]
        classes = self._class_name[rows]
        order = np.argsort(classes, kind="stable")
        rank = np.empty(len(rows), np.int64)
        rank[order] = np.arange(len(rows)) - np.searchsorted(classes[order], classes[order])
        found: list[int] = rows[(rank < _OF_ONE_CLASS) | (self._retained[rows] >= large)][:most].tolist()
        return found

    def _add_holders(self, rows: Iterable[int], limit: int) -> None:
        graph, wanted = self._graph, list(dict.fromkeys(rows))
        edges = graph.edges_into(wanted)
        edges = edges[is_reference(graph, edges) & self._reachable[graph.sources(edges)]]
        edges = edges[np.argsort(graph.targets[edges], kind="stable")]
        targets = graph.targets[edges]
        for row in wanted:
            first, end = np.searchsorted(targets, np.array([row, row + 1], np.int32))
            for holder in self._largest(_distinct(graph.sources(edges[first:end])), _HOLDERS, large=0):
                if len(self._chosen) < limit:
                    self._add(holder)


def _distinct(rows: Array) -> Array:
    """`np.unique` hashes, which takes a second for a million rows."""
    rows = np.sort(rows)
    found: Array = rows[np.diff(rows, prepend=-1) != 0]
    return found
