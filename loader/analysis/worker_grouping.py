"""Tells the dumps of forked workers apart, where no sidecar has a pid. Their classes lie at the same addresses.

What a worker makes after the fork is in its own later dumps, and in no other worker's.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import HeapTables

# Two workers may put the same string into the same slot by chance, but not this many.
_COMMON_STRINGS = 10


def workers_among(dumps: Sequence[HeapTables]) -> list[list[int]]:
    """The positions of each process's dumps. They are split only if each group then has at least two."""
    first, *later = map(_strings, dumps)
    made_later = [np.setdiff1d(strings, first, assume_unique=True) for strings in later]
    group = list(range(len(later)))
    for a, b in combinations(range(len(later)), 2):
        if group[a] != group[b] and _common(made_later[a], made_later[b]) >= _COMMON_STRINGS:
            group = [group[a] if each == group[b] else each for each in group]
    groups = [[at + 1 for at, each in enumerate(group) if each == code] for code in dict.fromkeys(group)]
    own = max(groups, key=lambda members: _common(first, later[members[0] - 1]))
    own.insert(0, 0)
    return sorted(groups) if min(map(len, groups)) > 1 else [list(range(len(dumps)))]


def _strings(tables: HeapTables) -> Array:
    """A mark for each live string at its address."""
    hashes = tables.value_hash
    rows = np.flatnonzero((hashes != 0) & Structure(tables.folder).reachable[: len(hashes)])
    return np.unique(tables.address[rows] + hashes[rows].view(np.uint64))


def _common(first: Array, second: Array) -> int:
    return len(np.intersect1d(first, second, assume_unique=True))
