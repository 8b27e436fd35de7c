"""Finds the objects of one owner path again after a compaction has changed their addresses."""

import numpy as np

from heapgraph.loader.analysis.identity import Interval, Snapshot
from heapgraph.loader.heap.columns import Array


def match_by_contents(interval: Interval, earlier: Array, later: Array) -> Array | None:
    """For each of `later`, its row among `earlier`, or -1. None if nothing tells these objects apart."""
    before, after = interval.before, interval.after
    if not len(earlier) or not len(later):
        return np.full(len(later), -1)
    if interval.compares_values:
        (old_at, old_values), (new_at, new_values) = _own_values(before, earlier), _own_values(after, later)
        if 2 * len(np.unique(old_at)) > len(earlier) and 2 * len(np.unique(new_at)) > len(later):
            _, in_old, in_new = np.intersect1d(
                old_values, new_values, assume_unique=True, return_indices=True
            )
            return _matches(len(later), new_at[in_new], earlier[old_at[in_old]])
    old, new = before.generation[earlier], after.generation[later]
    # From Ruby 3.4 a moved object keeps its generation. Objects of one generation stand in for each other.
    if interval.is_traced and min(old.min(), new.min()) >= 0:
        _, in_old, in_new = np.intersect1d(_numbered(old), _numbered(new), return_indices=True)
        return _matches(len(later), in_new, earlier[in_old])
    return None


def _own_values(snapshot: Snapshot, rows: Array) -> tuple[Array, Array]:
    """The string values that only one of the sorted `rows` is or owns: its position, and the value's hash."""
    owners, strings = snapshot.strings_of(rows)
    positions = np.concatenate((np.arange(len(rows)), np.searchsorted(rows, owners)))
    hashes = snapshot.value_hash[np.concatenate((rows, strings))]
    values, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    is_own = (counts == 1) & (values != 0)
    return positions[first[is_own]], values[is_own]


def _numbered(generations: Array) -> Array:
    """Each generation with a serial number among its equals, so that every key is distinct."""
    order = np.argsort(generations, kind="stable")
    ranked = generations[order].astype(np.int64)
    keys = np.empty(len(order), np.int64)
    keys[order] = ranked << 32 | np.arange(len(order)) - np.searchsorted(ranked, ranked)
    return keys


def _matches(count: int, positions: Array, rows: Array) -> Array:
    """An earlier object is matched once, even if its strings have since passed to several."""
    rows, first = np.unique(rows, return_index=True)
    found = np.full(count, -1)
    found[positions[first]] = rows
    return found
