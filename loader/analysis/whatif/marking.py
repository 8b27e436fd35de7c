"""Marks rows as the GC would, and remembers how it reached each."""

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.kernels.breadth_first import breadth_first

# Python follows this many edges in the time that importing numba takes.
_MAX_EDGES_UNCOMPILED = 2_000_000


class Marking:
    def __init__(self, offsets: Array, targets: Array, holds: Array, marks: Array) -> None:
        """`marks` has a byte for each row, and is changed in place. A row with 0 is yet to be reached."""
        self._offsets, self._targets, self.holds = offsets, targets, holds
        self.marks = marks
        self.reached_by = np.empty(len(marks), np.int64)  # an edge

    def spread(self, edges: Array, weakest: int, mark: int) -> None:
        """Mark all that lies behind `edges`, following no hold above `weakest`."""
        edges = edges[(self.marks[self._targets[edges]] == 0) & (self.holds[edges] <= weakest)]
        rows, first = np.unique(self._targets[edges], return_index=True)
        queue = np.empty(len(self.marks), np.int32)
        queue[: len(rows)], self.marks[rows], self.reached_by[rows] = rows, mark, edges[first]
        graph, work = (self._offsets, self._targets, self.holds), (self.marks, queue, self.reached_by)
        if len(self._targets) > _MAX_EDGES_UNCOMPILED:
            from heapgraph.loader.kernels.search import spread

            end = spread(*graph, *work, int(weakest), 0, len(rows))
        else:
            # Python reads a memoryview several times as fast as an array.
            views = [each.data for each in (*graph, *work)]
            end = breadth_first(*views, int(weakest), 0, len(rows))  # type: ignore[arg-type, call-arg]
        self.marks[queue[:end]] = mark
