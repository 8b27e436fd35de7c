"""Numbers objects for a heap snapshot, so that each keeps its id in every dump of a series.

An id comes from the object's address, which needs no other dump. Where an earlier dump shows that the slot
had another object, the new object gets another id, and keeps that.
"""

from collections.abc import Sequence

import numpy as np

from heapgraph.loader.analysis.identity import Interval, Snapshot
from heapgraph.loader.heap.columns import Array

_FIRST_ID = 1003  # those below are for the roots
_IDS = 2**32 - _FIRST_ID  # Chrome keeps an id in 32 bits
_STRIDE = 2_654_435_761  # far, and with no divisor in common with `_IDS`, so that a search visits every id


def snapshot_ids(series: Sequence[Snapshot]) -> Array:
    """For each reachable object of the last dump. `series` is of one process, oldest first."""
    numbered: list[tuple[Snapshot, Array]] = []
    taken = np.empty(0, np.int64)
    for dump in series:
        ids: Array = np.full(len(dump.address), -1)
        rows = np.flatnonzero(dump.structure.reachable[: len(ids)])
        # Not only the dump before: without a pid, that may be of another worker.
        for before, earlier_ids in reversed(numbered):
            earlier = Interval(before, dump).earlier_rows(rows, may_change=True)
            ids[rows] = np.where(earlier >= 0, earlier_ids[earlier], -1)
            rows = rows[ids[rows] < 0]
        ids[rows] = _free_ids(dump.address[rows], taken)
        taken = np.concatenate((taken, ids[rows]))
        numbered.append((dump, ids))
    return ids + _FIRST_ID


def _free_ids(addresses: Array, taken: Array) -> Array:
    ids, rows = np.empty(len(addresses), np.int64), np.arange(len(addresses))
    # `_IDS` has no divisor in common with a slot's size, so nearby addresses all get different ids.
    wanted = (addresses % np.uint64(_IDS)).astype(np.int64)
    while len(rows):
        is_first = np.zeros(len(taken) + len(rows), np.bool_)
        is_first[np.unique(np.concatenate((taken, wanted)), return_index=True)[1]] = True
        is_free = is_first[len(taken) :]
        ids[rows[is_free]] = wanted[is_free]
        taken = np.concatenate((taken, wanted[is_free]))
        rows, wanted = rows[~is_free], (wanted[~is_free] + _STRIDE) % _IDS
    return ids
