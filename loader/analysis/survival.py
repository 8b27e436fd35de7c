"""Follows the objects of owner paths from dump to dump, on the tables.

Nothing here may import numba, whose import alone takes longer than the answer.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from heapgraph.common.survival import Survival
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.addresses import AddressIndex
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of
from heapgraph.loader.heap.limits import limits_beside
from heapgraph.loader.heap.tables import HeapTables, Trait
from heapgraph.loader.heap.values import Values

_GC_RUNS_OF_A_DUMP = 3  # a forked child is this far ahead of its parent when it dumps
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class FollowedPath(NamedTuple):
    examples: Sequence[str | None]  # in each dump, an object on the path, if one is known
    in_place: bool  # the objects grow, so their values may change
    holder: str | None  # the fullest in the last dump; if `in_place`, the one object that grows


class ObjectsByAddress:
    """One dump's objects, by address."""

    def __init__(self, tables: HeapTables, trusts_sites: bool = True, trusts_values: bool = True) -> None:
        self.tables, self.structure = tables, Structure(tables.folder)
        self.address, self.class_name = tables.address, tables.class_name
        self.generation = tables.generation if trusts_sites else np.full(len(self.address), -1, np.int32)
        self.value_hash = tables.value_hash if trusts_values else np.zeros(len(self.address), np.int64)
        self.path, self.owner, self.visible = (
            self.structure.path,
            self.structure.owner,
            self.structure.visible,
        )
        self.index = AddressIndex(self.address)

    def row_at(self, address: str | None) -> int:
        return self.index.row_at(int(address, 16)) if address else -1

    def instances(self, examples: Sequence[str | None]) -> list[Array]:
        """For each example, the objects on its owner path."""
        paths = [self.path[row] if row >= 0 else -1 for row in map(self.row_at, examples)]
        rows = np.flatnonzero(np.isin(self.path[: len(self.address)], paths))
        rows = rows[self.visible[rows] == rows]
        found = self.path[rows]
        return [rows[found == path] for path in paths]

    def holders(self, rows: Array) -> Array:
        """Their addresses; 0 for a root or for none. The links of a chain all count for the holder of its head."""
        head = self.structure.chain_head[rows]
        owner = self.owner[np.where(head >= 0, head, rows)]
        holder = self.visible[owner]
        is_object = (owner >= 0) & (holder < len(self.address))
        return np.where(is_object, self.address.take(holder, mode="clip"), np.uint64(0))

    def refers(self, sources: Array, targets: Array) -> Array:
        """For each pair of rows, whether the first refers to the second."""
        offsets, distinct = self.tables.edge_offsets, np.unique(sources[sources >= 0])
        edges = edges_of(offsets, distinct)
        known = (
            np.repeat(distinct, offsets[distinct + 1] - offsets[distinct]) << 32
            | self.tables.edge_target[edges]
        )
        return np.isin(sources << 32 | targets, known)

    @cached_property
    def name_hashes(self) -> Array:
        """For each code of `class_name`, a number that is the same in every snapshot."""
        return np.array([*map(hash, self.tables.catalog.class_names)], np.int64)

    @cached_property
    def text_rows(self) -> Array:
        return np.flatnonzero((self.value_hash != 0) & (self.owner[: len(self.address)] >= 0))

    @cached_property
    def texts(self) -> tuple[Array, Array]:
        """The owner of each string whose value is known, and a mark for the string at its place."""
        rows = self.text_rows
        return self.visible[self.owner[rows]], self.address[rows] * _MIXER ^ self.value_hash[rows].view(
            np.uint64
        )

    @cached_property
    def has_text(self) -> Array:
        found = np.zeros(len(self.owner), np.bool_)
        found[self.texts[0]] = True
        return found


def follow(snapshots: Sequence[ObjectsByAddress], wanted: Sequence[FollowedPath]) -> list[Survival | None]:
    """None for a path whose objects a compaction has moved."""
    instances = [each.instances([path.examples[at] for path in wanted]) for at, each in enumerate(snapshots)]
    return [_survival(snapshots, [rows[at] for rows in instances], path) for at, path in enumerate(wanted)]


def _survival(
    snapshots: Sequence[ObjectsByAddress], rows: list[Array], followed: FollowedPath
) -> Survival | None:
    last, previous = snapshots[-1], snapshots[-2]

    # Chance refills some slots with like objects, but not every one. Then they are the same, and have changed.
    in_old_slots = _same_slots(previous, rows[-2], last)
    is_changing = len(in_old_slots) > 1 and np.isin(in_old_slots, rows[-1]).all()

    def same(source: int, found: Array, target: int) -> Array:
        if is_changing:
            return _same_slots(snapshots[source], found, snapshots[target])
        return _same_objects(snapshots[source], found, snapshots[target], followed.in_place)

    for at in reversed(range(len(rows) - 1)):
        earlier = same(at + 1, rows[at + 1], at)
        is_elsewhere = (earlier >= 0) & ~np.isin(earlier, rows[at])
        moved = _with_same_holder(
            snapshots[at], earlier[is_elsewhere], snapshots[at + 1], rows[at + 1][is_elsewhere]
        )
        rows[at] = np.union1d(rows[at], moved)
    on_path = [*map(len, rows)]
    if not followed.in_place:
        idle = _idle_holders(previous.holders(rows[-2]), last.holders(rows[-1]))
        rows = [
            found[~np.isin(each.holders(found), idle)] for each, found in zip(snapshots, rows, strict=True)
        ]

    was_held = [np.isin(same(at, rows[at], at - 1), rows[at - 1]) for at in range(1, len(rows))]
    arrivals, survivors = rows[-1][~was_held[-1]], rows[-1][was_held[-1]]
    if not followed.in_place and _was_compacted(previous, rows[-2], last, rows[-1], was_held[-1]):
        return None
    is_exact = bool(len(rows[-1])) and bool((last.generation[arrivals] >= 0).all())
    # Where it is not known to be the same object, a like one has probably just had the slot before.
    is_marked = (last.generation[arrivals] >= 0) | (last.value_hash[arrivals] != 0) | last.has_text[arrivals]
    began = int(previous.generation.max())
    made = np.unique(last.generation[arrivals])
    return Survival(
        on_path=on_path,
        held=[*map(len, rows)],
        kept=[0, *(int(each.sum()) for each in was_held)],
        still_held=[int(np.isin(same(-1, rows[-1], at), found).sum()) for at, found in enumerate(rows)],
        is_exact=is_exact,
        appended=int(np.isin(last.holders(arrivals), last.holders(survivors)).sum()),
        reparented=int(np.count_nonzero((same(-1, arrivals, -2) >= 0) & is_marked)),
        newest=_newest(last, arrivals),
        generations=int(np.count_nonzero(made >= began)) if is_exact and began >= 0 else None,
        interval_generations=int(last.generation.max()) - began + 1 if is_exact and began >= 0 else None,
        is_rewritten=followed.in_place and _is_rewritten(previous, last, followed),
        limits=_limits(last, followed.holder),
    )


def _with_same_holder(
    before: ObjectsByAddress, earlier: Array, after: ObjectsByAddress, later: Array
) -> Array:
    """Of objects that lay on another path before, those whose holder had them even then.

    It may have lain elsewhere itself, or not have been their owner. Or it is new, and has come between
    them and their old holder, as when a thread's Fiber object is made on first use.
    """
    owner = after.owner[later]
    holder, above = (
        before.index.rows_at(after.address.take(each, mode="clip")) for each in (owner, after.owner[owner])
    )
    return earlier[before.refers(holder, earlier) | before.refers(above, earlier)]


def _same_slots(source: ObjectsByAddress, rows: Array, target: ObjectsByAddress) -> Array:
    """For each object, the row of the other dump that has its address, class and generation, or -1."""
    found = target.index.rows_at(source.address[rows])
    is_alike = source.name_hashes[source.class_name[rows]] == target.name_hashes[target.class_name[found]]
    return np.where(is_alike & (source.generation[rows] == target.generation[found]), found, -1)


def _same_objects(source: ObjectsByAddress, rows: Array, target: ObjectsByAddress, in_place: bool) -> Array:
    """Ruby gives a dead object's slot to a new one. Without tracing, only values tell the two apart."""
    found = _same_slots(source, rows, target)
    is_same = found >= 0
    untraced = is_same & (source.generation[rows] < 0)
    if untraced.any():
        if not in_place:
            is_same &= ~untraced | (source.value_hash[rows] == target.value_hash[found])
        # An object may change, but hardly swaps all its strings for others.
        doubtful = untraced & source.has_text[rows] & target.has_text[found]
        if doubtful.any():
            owners, marks = _texts_of(source, rows[doubtful])
            confirmed = owners[np.isin(marks, _texts_of(target, found[doubtful])[1])]
            is_same &= ~doubtful | np.isin(rows, confirmed)
    return np.where(is_same, found, -1)


def _was_compacted(
    previous: ObjectsByAddress, earlier: Array, last: ObjectsByAddress, later: Array, was_held: Array
) -> bool:
    """Whether old objects have turned up at new addresses, where they would pass for turnover."""
    arrivals = later[~was_held]
    began = int(previous.generation.max())
    if began >= 0:
        # Up to Ruby 3.3 a moved object loses its generation, and counts as older than any.
        old = arrivals[last.generation[arrivals] < max(began - _GC_RUNS_OF_A_DUMP, 0)]
        appeared = int((_same_objects(last, old, previous, in_place=False) < 0).sum())
        vanished = len(earlier) - int(was_held.sum())
        return 2 * appeared > vanished > 0
    # The holder has the same distinct contents in the same order, and only more after them.
    before, after = _contents(previous, earlier), _contents(last, later)
    is_distinct = 2 * len(np.unique(before)) > len(earlier) > 1
    return is_distinct and was_held.sum() < len(earlier) and np.array_equal(before, after[: len(before)])


def _contents(snapshot: ObjectsByAddress, rows: Array) -> Array:
    """In the order of their holder, a sum of the values of each object and of the strings that it owns."""
    rows = rows[np.argsort(snapshot.structure.owner_edge[rows])]
    sums = np.pad(snapshot.value_hash, (0, len(snapshot.owner) - len(snapshot.value_hash)))
    strings = snapshot.text_rows[np.isin(snapshot.texts[0], rows)]
    np.add.at(sums, snapshot.visible[snapshot.owner[strings]], snapshot.value_hash[strings])
    return sums[rows]


def _texts_of(snapshot: ObjectsByAddress, rows: Array) -> tuple[Array, Array]:
    owners, marks = snapshot.texts
    is_wanted = np.zeros(len(snapshot.owner), np.bool_)
    is_wanted[rows] = True
    chosen = is_wanted[owners]
    return owners[chosen], marks[chosen]


def _idle_holders(before: Array, after: Array) -> Array:
    """Those that have no more than before, if others gained. A static twin would pass for survivors."""
    (old, old_counts), (new, new_counts) = (np.unique(each, return_counts=True) for each in (before, after))
    both, in_old, in_new = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    idle: Array = both[new_counts[in_new] <= old_counts[in_old]]
    return idle if len(idle) < len(new) else idle[:0]


def _newest(last: ObjectsByAddress, arrivals: Array) -> str | None:
    if not len(arrivals):
        return None
    # Within a generation, or without any, the last that its holder lists.
    order = np.lexsort((last.structure.owner_edge[arrivals], last.generation[arrivals]))
    return hex(last.address[arrivals[order[-1]]])


def _limits(last: ObjectsByAddress, holder: str | None) -> dict[str, int]:
    """A collection of a gem's may keep its bound itself. A plain one has it in its owner."""
    row = last.row_at(holder)
    if row < 0 or last.owner[row] < 0:
        return {}
    return limits_beside(last.tables, int(last.visible[last.owner[row]])) | limits_beside(last.tables, row)


def _is_rewritten(previous: ObjectsByAddress, last: ObjectsByAddress, followed: FollowedPath) -> bool:
    row, earlier = last.row_at(followed.holder), previous.row_at(followed.holder)
    if earlier < 0 or previous.path[earlier] != previous.path[previous.row_at(followed.examples[-2])]:
        earlier = previous.row_at(followed.examples[-2])  # it is a copy of what was the largest
    if row < 0 or earlier < 0 or not last.tables.traits[row] & Trait.HAS_VALUE.value:
        return False
    now, before = Values(last.tables)[row] or "", Values(previous.tables)[earlier] or ""
    return not now.startswith(before)
