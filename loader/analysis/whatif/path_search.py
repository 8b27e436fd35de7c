"""Finds the objects at the end of a typed path.

Labels and edge names can hold any character (`ARGF.class`, `["a → b"]`), so a step is not tokenised: the
labels and names that the heap has at that place are compared with its text.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heapgraph.common.notation import ANY_ELEMENT, UNREACHABLE, edge_text
from heapgraph.common.typed_paths import TypedPath
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.analysis.whatif.heap import Heap
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of, sources_of
from heapgraph.loader.heap.tables import HeapTables, Trait, Via

_NAME_STARTS = ("::", "[", ".", " ")
_NO_ROWS = np.empty(0, np.int64)


class Match(NamedTuple):
    rows: Array  # the objects that `steps` steps of the path lead to
    steps: int


def instances(heap: Heap, class_name: str) -> Array:
    code = heap.class_names.index(class_name) if class_name in heap.class_names else -1
    return np.flatnonzero(heap.class_name == code)


def search_path(heap: Heap, path: TypedPath, tables: HeapTables | None) -> Match:
    """Fewer steps than the path has mean that it ends nowhere. The `tables` say who owns what."""
    if path.length is not None and len(path.steps) == 1 and len(rows := instances(heap, path.steps[0])):
        rows = rows[heap.length[rows] == path.length]  # such as "Hash of 1,648"
        return Match(rows, 1 if len(rows) else 0)
    # Most printed paths follow owners. Those of `whatif` follow other references, and people leave names out.
    matches = []
    for owner_edge in (Structure(tables.folder).owner_edge, None) if tables else (None,):
        rows, steps = _PathSearch(heap, owner_edge).run(path.steps)
        rows = rows[rows < heap.objects]
        fitting = rows if path.length is None else rows[heap.length[rows] == path.length]
        if steps == len(path.steps) and len(fitting):
            return Match(fitting, steps)
        matches.append(Match(rows, steps))
    # The length only breaks a tie, so that a path from one dump finds its holder in the next.
    return max(matches, key=lambda match: match.steps)


def held_by(heap: Heap, rows: Array) -> Array:
    """The objects that Ruby code can reach from these in one step."""
    held = np.unique(heap.targets[_PathSearch(heap, None).unnamed_edges(rows)])
    visible: Array = held[heap.traits[held] & Trait.INTERNAL.value == 0]
    return visible


class _PathSearch:
    def __init__(self, heap: Heap, owner_edge: Array | None) -> None:
        """With `owner_edge`, a step without a name follows only an owner's edge that is printed so."""
        self._heap, self._owner_edge = heap, owner_edge

    def run(self, steps: list[str]) -> Match:
        heap, first = self._heap, steps[0]
        roots = np.arange(heap.objects, heap.objects + len(heap.root_labels))
        if first == UNREACHABLE and len(steps) > 1:
            unowned = np.arange(heap.objects)
            candidates = unowned if self._owner_edge is None else unowned[self._owner_edge[unowned] < 0]
            start = 1
        else:
            modules = np.flatnonzero(heap.is_module)
            candidates, start = np.concatenate((modules, roots, instances(heap, "Thread"))), 0
        found = Match(_NO_ROWS, 0)
        for number, step in enumerate(steps[start:], start + 1):
            if number == 1 and step.startswith("$"):
                stopped, named = _NO_ROWS, self._follow(roots, f" {step}")
            else:
                stopped, named = self._step(candidates, step)
            if number == 1 and not len(stopped) + len(named):
                stopped, named = self._step(candidates, f"Object::{step}")  # a top-level constant
            if not len(stopped) + len(named):
                break
            found = Match(np.union1d(stopped, named), number)
            if number < len(steps):
                candidates = np.union1d(named, heap.targets[self.unnamed_edges(stopped)])
        return found

    def unnamed_edges(self, rows: Array) -> Array:
        """The edges that a step without a name may stand for."""
        heap = self._heap
        edges = self._edges(rows)
        is_wanted = heap.via[edges] != Via.CLASS
        if self._owner_edge is not None:
            # A position in storage, such as the array inside a Queue, is not printed.
            is_nameless = (heap.via[edges] == Via.UNKNOWN) | ~np.isin(sources_of(heap.offsets, edges), rows)
            is_wanted &= is_nameless & (self._owner_edge[heap.targets[edges]] == edges)
        wanted: Array = edges[is_wanted]
        return wanted

    def _step(self, rows: Array, step: str) -> tuple[Array, Array]:
        """The rows whose label is all of `step`, and the rows that its edge names lead to."""
        stopped, named = [_NO_ROWS], [_NO_ROWS]
        for label, labelled in self._labels_starting(rows, step):
            if rest := step[len(label) :]:
                named.append(self._follow(labelled, rest))
            else:
                stopped.append(labelled)
        return np.concatenate(stopped), np.unique(np.concatenate(named))

    def _labels_starting(self, rows: Array, step: str) -> Iterator[tuple[str, Array]]:
        heap = self._heap
        has_own_label = (rows >= heap.objects) | heap.is_module.take(rows, mode="clip")
        plain = rows[~has_own_label]
        codes = heap.class_name[plain]
        for code in np.unique(codes).tolist():
            if _starts(step, heap.class_names[code]):
                yield heap.class_names[code], plain[codes == code]
        by_label = defaultdict(list)
        for row in rows[has_own_label].tolist():
            by_label[heap.label(row)].append(row)
        yield from ((label, np.array(each)) for label, each in by_label.items() if _starts(step, label))

    def _follow(self, rows: Array, names: str) -> Array:
        """The rows behind one or more edge names, such as `::CACHE["user:42"]`."""
        ends, pending = [_NO_ROWS], {names: rows}
        while pending:
            rest, rows = pending.popitem()
            edges_by_rest = defaultdict(list)
            for edge in self._edges(rows).tolist():
                text = edge_text(self._heap.edge_name(edge))
                if text.startswith("[") and rest.startswith(ANY_ELEMENT):
                    text = ANY_ELEMENT
                if text and _starts(rest, text):
                    edges_by_rest[rest[len(text) :]].append(edge)
            for left, edges in edges_by_rest.items():
                reached = np.unique(self._heap.targets[edges])
                if left:
                    pending[left] = np.union1d(pending.get(left, _NO_ROWS), reached)
                else:
                    ends.append(reached)
        return np.unique(np.concatenate(ends))

    def _edges(self, rows: Array) -> Array:
        """With the edges out of their storage, which paths leave out."""
        heap = self._heap
        found, seen = [_NO_ROWS], set(rows.tolist())
        while len(rows):
            found.append(edges_of(heap.offsets, rows))
            held = heap.targets[found[-1]]
            storage = set(held[heap.traits[held] & Trait.STORAGE.value != 0].tolist()) - seen
            seen |= storage
            rows = np.fromiter(storage, np.int64)
        return np.concatenate(found)


def _starts(text: str, word: str) -> bool:
    """Whether `word` is all of `text`, or is followed by an edge's name."""
    return text.startswith(word) and (len(text) == len(word) or text.startswith(_NAME_STARTS, len(word)))
