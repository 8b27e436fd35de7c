"""Fills the edge columns. An edge without a Ruby name gets the Java fields that were folded into it."""

import numpy as np

from heapgraph.common.notation import ANY_ELEMENT
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.tables import HeapTables, Hold, Trait, Via
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import pair_codes
from heapgraph.loader.readers.hprof.heap import BATCH
from heapgraph.loader.readers.jruby.folding import Folding
from heapgraph.loader.readers.jruby.labels import CUT, Labels
from heapgraph.loader.readers.jruby.objects import Objects
from heapgraph.loader.readers.jruby.roots import JVM, ROOTS, Roots
from heapgraph.loader.readers.jruby.runtime import Runtime

_MAX_STEPS = 6  # in one name; those nearest the target are kept


class Edges:
    def __init__(
        self, runtime: Runtime, labels: Labels, folding: Folding, objects: Objects, names: Vocabulary[str]
    ) -> None:
        self._references, self._labels, self._folding = runtime.references, labels, folding
        self._objects, self._names = objects, names
        traits = np.array([kind.traits for kind in objects.kinds], np.uint16)
        self._is_storage = traits & Trait.STORAGE.value != 0
        self._hold_out_of = np.array([kind.hold for kind in objects.kinds], np.uint8)
        is_code = (traits & Trait.INTERNAL.value != 0) & ~self._is_storage
        self._hold_into = np.where(is_code, Hold.CODE, Hold.DATA).astype(np.uint8)

        references = runtime.references
        self._offsets = np.zeros(objects.count + len(ROOTS) + 1, np.int64)
        slots = _slots_by_owner(
            references.offsets, references.targets, labels.hold, folding.owner, objects.row_of, self._offsets
        )
        # Spare room in an array is filled with nil.
        is_filler = np.zeros(len(objects.row_of), np.bool_)
        is_filler[runtime.all("RubyNil")] = True
        arguments = references.targets, labels.via, labels.hold, objects.java_rows, runtime.is_ruby, is_filler
        self._slots = slots[: _drop_repeats(self._offsets, slots, *arguments)]

    def write(self, tables: HeapTables, roots: Roots) -> None:
        sources, *link_columns = self._links(roots)
        places = self._offsets[sources + 1]
        for first in range(0, len(self._slots) + 1, BATCH):
            low, high = np.searchsorted(places, [first, first + BATCH])
            columns = zip(
                ("target", "hold", "via", "argument"), self._batch(first), link_columns, strict=True
            )
            for column, values, links in columns:
                tables.append(f"edge_{column}", np.insert(values, places[low:high] - first, links[low:high]))
        self._offsets[1:] += np.cumsum(np.bincount(sources, minlength=len(self._offsets) - 1))
        tables.edge_offsets = self._offsets

    def _links(self, roots: Roots) -> list[Array]:
        """The source, target, hold, via and argument of the edges that no slot has, by source."""
        objects = self._objects
        is_root = roots.source < 0
        source = np.where(
            is_root, objects.count - 1 - roots.source, objects.row_of[np.where(is_root, -1, roots.source)]
        )
        target = objects.row_of[roots.target]
        hold = np.where(is_root, roots.hold, np.maximum(roots.hold, self._hold_into[objects.kind[target]]))
        links = np.column_stack(
            (source, target, hold, np.where(roots.name < 0, Via.UNKNOWN, Via.NAME), roots.name)
        )
        links = np.vstack(
            (links[target >= 0], [objects.count - 1 - JVM, objects.jvm, Hold.VM, Via.UNKNOWN, -1])
        )
        return list(links[np.argsort(links[:, 0], kind="stable")].T)

    def _batch(self, first: int) -> tuple[Array, Array, Array, Array]:
        labels, objects = self._labels, self._objects
        slots = self._slots[first : first + BATCH]
        target = objects.row_of[self._references.targets[slots]]
        hold, via, argument = labels.hold[slots], labels.via[slots], labels.argument[slots]
        argument[via == Via.KEY] = objects.row_of[argument[via == Via.KEY]]

        unnamed = np.flatnonzero(via == Via.UNKNOWN)
        source = np.searchsorted(self._offsets, first + unnamed, "right") - 1
        target_kind = objects.kind[target[unnamed]]
        argument[unnamed], step_hold = self._java_steps(slots[unnamed])
        by_ends = np.maximum(self._hold_out_of[objects.kind[source]], self._hold_into[target_kind])
        hold[unnamed] = np.maximum(step_hold, by_ends)
        via[unnamed[~self._is_storage[target_kind]]] = Via.NAME  # the edge out of the storage has the name
        return target, hold, via, argument

    def _java_steps(self, slots: Array) -> tuple[Array, Array]:
        """Climb from each slot to its owner. Returns the steps as one name, and their worst hold."""
        references, labels = self._references, self._labels
        field_names = references.heap.shapes.field_names.words
        paths = [""]
        path, hold = np.zeros(len(slots), np.int32), np.zeros(len(slots), np.uint8)
        climbing = np.arange(len(slots))
        for _ in range(_MAX_STEPS):
            holders = references.holders(slots)
            hold[climbing] = np.maximum(hold[climbing], labels.hold[slots])
            # From 0 up: a Java field's code. -1: an array element. Below -1: the slot's name in Ruby.
            is_named = labels.via[slots] == Via.NAME
            steps = np.where(is_named, -2 - labels.argument[slots], references.field_names(holders, slots))
            codes, steps, tails = pair_codes(steps, path[climbing])
            path[climbing] = len(paths) + codes
            for step, tail in zip(steps.tolist(), tails.tolist(), strict=True):
                word = (
                    f".{field_names[step]}"
                    if step >= 0
                    else ANY_ELEMENT
                    if step == -1
                    else self._names.words[-2 - step]
                )
                paths.append(word + paths[tail])
            slots = self._folding.step[holders]
            climbing, slots = climbing[slots >= 0], slots[slots >= 0]
        is_cut_short = np.zeros(len(path), np.int32)
        is_cut_short[climbing] = 1
        codes, used, cut_short = pair_codes(path, is_cut_short)
        pairs = zip(used.tolist(), cut_short.tolist(), strict=True)
        return np.array(
            [self._names.code((".…" if cut else "") + paths[code]) for code, cut in pairs], np.int32
        )[codes], hold


@kernel
def _slots_by_owner(
    slot_offsets: Array, targets: Array, hold: Array, owner: Array, row_of: Array, offsets: Array
) -> Array:
    """The slots that lead from one row of the tables to another, sorted by the first. Fills `offsets`."""
    slots = np.empty(0, np.int32)
    for filling in range(2):
        for holder in range(len(slot_offsets) - 2, -1, -1):
            if owner[holder] >= 0:
                source = row_of[owner[holder]]
                for slot in range(slot_offsets[holder + 1] - 1, slot_offsets[holder] - 1, -1):
                    if hold[slot] != CUT and row_of[targets[slot]] >= 0:
                        offsets[source] += -1 if filling else 1
                        if filling:
                            slots[offsets[source]] = slot
        if not filling:
            for row in range(1, len(offsets)):
                offsets[row] += offsets[row - 1]
            slots = np.empty(offsets[-1], np.int32)
    return slots


@kernel
def _drop_repeats(
    offsets: Array,
    slots: Array,
    targets: Array,
    via: Array,
    hold: Array,
    java_rows: Array,
    is_ruby: Array,
    is_filler: Array,
) -> int:
    """Leave out the unnamed edges that say nothing new. Returns how many edges remain."""
    last_holder = np.empty(len(is_ruby), np.int32)
    last_holder[:] = -1
    count = 0
    for row in range(len(java_rows)):
        first, end = offsets[row], offsets[row + 1]
        offsets[row] = count
        last_holder[java_rows[row]] = row
        for at in range(first, end):
            if via[slots[at]] != Via.UNKNOWN:
                last_holder[targets[slots[at]]] = row
        for at in range(first, end):
            slot = slots[at]
            target = targets[slot]
            if via[slot] == Via.UNKNOWN:
                if last_holder[target] == row or (is_filler[target] and is_ruby[java_rows[row]]):
                    continue
                if hold[slot] != Hold.FALLBACK:
                    last_holder[target] = row
            slots[count] = slot
            count += 1
    offsets[len(java_rows) :] = count
    return count
