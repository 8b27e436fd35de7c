"""Numbers objects for a heap snapshot, so that each keeps its id in every dump of a series.

An id comes from the object's address, which needs no other dump. Where an earlier dump shows that the slot
had another object, the new object gets another id, and keeps that.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from heapgraph.loader.analysis.identity import Interval, Snapshot
from heapgraph.loader.heap.columns import Array

_FIRST_ID = 1003  # those below are for the roots
_IDS = 2**32 - _FIRST_ID  # Chrome keeps an id in 32 bits
_STRIDE = 2_654_435_761  # far, and with no divisor in common with `_IDS`, so that a search visits every id


def snapshot_ids(series: Sequence[Snapshot]) -> Array:
    """For each reachable object of the last dump. `series` is of one process, oldest first."""
    ids = _with_new_ids(series[0], np.full(len(series[0].address), -1), np.empty(0, np.int64))
    taken = np.empty(0, np.int64)
    for before, after in pairwise(series):
        taken = np.union1d(taken, ids[ids >= 0])
        earlier = Interval(before, after).earlier_rows(np.arange(len(after.address)), may_change=True)
        ids = _with_new_ids(after, np.where(earlier >= 0, ids[earlier], -1), taken)
    return ids + _FIRST_ID


def _with_new_ids(dump: Snapshot, ids: Array, taken: Array) -> Array:
    rows = np.flatnonzero((ids < 0) & dump.structure.reachable[: len(ids)])
    # `_IDS` has no divisor in common with a slot's size, so nearby addresses all get different ids.
    wanted = (dump.address[rows] % np.uint64(_IDS)).astype(np.int64)
    while len(rows):
        is_free = np.zeros(len(rows), np.bool_)
        is_free[np.unique(wanted, return_index=True)[1]] = True
        is_free &= ~np.isin(wanted, taken)
        ids[rows[is_free]] = wanted[is_free]
        taken = np.concatenate((taken, wanted[is_free]))
        rows, wanted = rows[~is_free], (wanted[~is_free] + _STRIDE) % _IDS
    return ids
