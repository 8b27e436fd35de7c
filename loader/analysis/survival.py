"""Follows the objects of owner paths from dump to dump, on the tables.

Nothing here may import numba, whose import alone takes longer than the answer.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heapgraph.common.survival import Survival
from heapgraph.loader.analysis.identity import Interval, Snapshot
from heapgraph.loader.analysis.moved import match_by_contents
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of
from heapgraph.loader.heap.limits import limits_beside
from heapgraph.loader.heap.tables import Trait
from heapgraph.loader.heap.values import Values

# Given an earlier and a later dump by position: for each object of the path in the later, its earlier row or -1.
Matcher = Callable[[int, int], Array]


class FollowedPath(NamedTuple):
    examples: Sequence[str | None]  # in each dump, an object on the path, if known
    in_place: bool  # the objects grow, so their values may change
    holder: str | None  # the fullest in the last dump; if `in_place`, the one object that grows


def follow(snapshots: Sequence[Snapshot], wanted: Sequence[FollowedPath]) -> list[Survival | None]:
    """None for a path whose objects a compaction has moved, and whose contents do not tell them apart."""
    intervals = [Interval(*pair) for pair in pairwise(snapshots)]
    instances = [
        _instances(each, [path.examples[at] for path in wanted]) for at, each in enumerate(snapshots)
    ]
    found = []
    for at, path in enumerate(wanted):
        rows = [each[at] for each in instances]
        is_moved = _has_moved(intervals, rows, path.in_place)
        found.append((_by_contents if is_moved else _by_address)(snapshots, rows, path))
    return found


def _instances(snapshot: Snapshot, examples: Sequence[str | None]) -> list[Array]:
    """For each example, the objects on its owner path."""
    path = snapshot.structure.path
    wanted = [path[row] if row >= 0 else -1 for row in map(snapshot.row_at, examples)]
    rows = np.flatnonzero(np.isin(path[: len(snapshot.address)], wanted))
    rows = rows[snapshot.visible[rows] == rows]
    found = path[rows]
    return [rows[found == each] for each in wanted]


def _has_moved(intervals: Sequence[Interval], rows: list[Array], in_place: bool) -> bool:
    last, earlier, later = intervals[-1], rows[-2], rows[-1]
    is_compacted = any(each.is_compacted for each in intervals)
    if not in_place and (is_compacted or last.is_traced or last.counts_compactions):
        return is_compacted
    if np.isin(earlier, last.earlier_rows(later, in_place)).all():
        return False
    if in_place:
        return is_compacted
    # A plain untraced dump hides a compaction that moved no code, as any but the first may be.
    by_contents = match_by_contents(last, earlier, later)
    return by_contents is not None and len(earlier) > 1 and bool(np.isin(earlier, by_contents).all())


def _by_contents(snapshots: Sequence[Snapshot], rows: list[Array], path: FollowedPath) -> Survival | None:
    if path.in_place:
        return None
    last = len(rows) - 1
    matches = {}
    for before, after in {*pairwise(range(len(rows))), *((at, last) for at in range(last))}:
        found = match_by_contents(Interval(snapshots[before], snapshots[after]), rows[before], rows[after])
        if found is None:
            return None
        matches[before, after] = found
    return _survival(snapshots, rows, [*map(len, rows)], lambda *pair: matches[pair], path, by_address=False)


def _by_address(snapshots: Sequence[Snapshot], rows: list[Array], path: FollowedPath) -> Survival:
    last, previous = snapshots[-1], snapshots[-2]
    # Chance gives some old slots to new objects of the same class, but not all of them. If all are still
    # on the path, they hold the same objects, whose contents have changed.
    in_old_slots = Interval(previous, last).earlier_rows(rows[-1], may_change=True)
    may_change = path.in_place or (len(rows[-2]) > 1 and bool(np.isin(rows[-2], in_old_slots).all()))

    def earlier_rows(before: int, after: int) -> Array:
        return Interval(snapshots[before], snapshots[after]).earlier_rows(rows[after], may_change)

    for at in reversed(range(len(rows) - 1)):
        earlier = earlier_rows(at, at + 1)
        is_elsewhere = (earlier >= 0) & ~np.isin(earlier, rows[at])
        with_holder = _with_same_holder(
            snapshots[at], earlier[is_elsewhere], snapshots[at + 1], rows[at + 1][is_elsewhere]
        )
        rows[at] = np.union1d(rows[at], with_holder)
    on_path = [*map(len, rows)]
    if not path.in_place:
        idle = _idle_holders(_holders(previous, rows[-2]), _holders(last, rows[-1]))
        for at, snapshot in enumerate(snapshots):
            rows[at] = rows[at][~np.isin(_holders(snapshot, rows[at]), idle)]
    return _survival(snapshots, rows, on_path, earlier_rows, path, by_address=True)


def _survival(
    snapshots: Sequence[Snapshot],
    rows: list[Array],
    on_path: list[int],
    earlier_rows: Matcher,
    path: FollowedPath,
    by_address: bool,
) -> Survival:
    last, previous, end = snapshots[-1], snapshots[-2], len(rows) - 1
    interval = Interval(previous, last)
    was_held = [np.isin(earlier_rows(at, at + 1), rows[at]) for at in range(end)]
    arrivals, survivors = rows[-1][~was_held[-1]], rows[-1][was_held[-1]]
    has_generation = (last.generation[arrivals] >= 0) & interval.trusts_sites
    is_exact = by_address and interval.is_traced and bool(len(rows[-1])) and bool(has_generation.all())
    # An object without a generation or any text looks the same as its slot's previous object of that class.
    is_marked = interval.is_traced | has_generation | (last.value_hash[arrivals] != 0)
    is_marked |= last.owns_strings[arrivals]
    existed = earlier_rows(end - 1, end)[~was_held[-1]] >= 0
    began = interval.newest_before or 0
    return Survival(
        on_path=on_path,
        held=[*map(len, rows)],
        kept=[0, *(int(each.sum()) for each in was_held)],
        still_held=[
            *(int(np.isin(earlier_rows(at, end), rows[at]).sum()) for at in range(end)),
            len(rows[-1]),
        ],
        is_exact=is_exact,
        appended=int(np.isin(_holders(last, arrivals), _holders(last, survivors)).sum()),
        reparented=int(np.count_nonzero(existed & is_marked)),
        newest=_newest(last, arrivals),
        generations=int(np.count_nonzero(np.unique(last.generation[arrivals]) >= began))
        if is_exact
        else None,
        interval_generations=int(last.generation.max()) - began + 1 if is_exact else None,
        is_rewritten=path.in_place and _is_rewritten(previous, last, path),
        limits=_fixed_limits(interval, rows[-2], path),
    )


def _holders(snapshot: Snapshot, rows: Array) -> Array:
    """The holders' addresses; 0 for a root or no holder. A chain's links count for the holder of its head."""
    head = snapshot.structure.chain_head[rows]
    owner = snapshot.owner[np.where(head >= 0, head, rows)]
    holder = snapshot.visible[owner]
    is_object = (owner >= 0) & (holder < len(snapshot.address))
    return np.where(is_object, snapshot.address.take(holder, mode="clip"), np.uint64(0))


def _with_same_holder(before: Snapshot, earlier: Array, after: Snapshot, later: Array) -> Array:
    """The objects that changed their path but not their holder.

    The holder may have lain elsewhere itself, as a pooled connection does while it is checked out, or not
    have been their owner. Or it is new, and has come between them and their old holder, as when a thread's
    Fiber object is made on first use.
    """
    owner = after.owner[later]
    holder, above = (
        before.index.rows_at(after.address.take(each, mode="clip")) for each in (owner, after.owner[owner])
    )
    return earlier[_refers(before, holder, earlier) | _refers(before, above, earlier)]


def _refers(snapshot: Snapshot, sources: Array, targets: Array) -> Array:
    """For each pair of rows, whether the first refers to the second."""
    offsets, distinct = snapshot.tables.edge_offsets, np.unique(sources[sources >= 0])
    starts = np.repeat(distinct, offsets[distinct + 1] - offsets[distinct])
    known = starts << 32 | snapshot.tables.edge_target[edges_of(offsets, distinct)]
    return np.isin(sources << 32 | targets, known)


def _idle_holders(before: Array, after: Array) -> Array:
    """The holders that gained nothing, if others gained.

    A table made at boot may share its path with a cache, and its entries would pass for the cache's survivors.
    """
    (old, old_counts), (new, new_counts) = (np.unique(each, return_counts=True) for each in (before, after))
    both, in_old, in_new = np.intersect1d(old, new, assume_unique=True, return_indices=True)
    idle: Array = both[new_counts[in_new] <= old_counts[in_old]]
    return idle if len(idle) < len(new) else idle[:0]


def _newest(last: Snapshot, arrivals: Array) -> str | None:
    if not len(arrivals):
        return None
    # Within a generation, or without any, take the last object that its holder lists.
    order = np.lexsort((last.structure.owner_edge[arrivals], last.generation[arrivals]))
    return hex(last.address[arrivals[order[-1]]])


def _fixed_limits(interval: Interval, earlier: Array, path: FollowedPath) -> dict[str, int]:
    """The bounds beside the holder. An integer that changed between the dumps is a counter, and no bound."""
    before, after = interval.before, interval.after
    row = after.row_at(path.holder)
    limits = _limits(after, row)
    if not limits:
        return {}
    holder = -1 if interval.is_compacted else int(interval.earlier_rows(np.array([row]), may_change=True)[0])
    if holder < 0 and len(earlier):  # it has moved, or is a longer copy of the earlier holder
        holder = int(earlier[0] if path.in_place else before.visible[before.owner[earlier[0]]])
    were = _limits(before, holder)
    return {name: value for name, value in limits.items() if were.get(name, value) == value}


def _limits(snapshot: Snapshot, holder: int) -> dict[str, int]:
    """A gem's collection may keep its bound itself. A plain Hash or Array has it in its owner."""
    if holder < 0 or snapshot.owner[holder] < 0:
        return {}
    owner = int(snapshot.visible[snapshot.owner[holder]])
    return limits_beside(snapshot.tables, owner) | limits_beside(snapshot.tables, holder)


def _is_rewritten(previous: Snapshot, last: Snapshot, followed: FollowedPath) -> bool:
    row, earlier = last.row_at(followed.holder), previous.row_at(followed.holder)
    largest, path = previous.row_at(followed.examples[-2]), previous.structure.path
    if earlier < 0 or path[earlier] != path[largest]:
        earlier = largest  # the string is a longer copy of this one
    if row < 0 or earlier < 0 or not last.tables.traits[row] & Trait.HAS_VALUE.value:
        return False
    now, before = Values(last.tables)[row] or "", Values(previous.tables)[earlier] or ""
    return not now.startswith(before)
