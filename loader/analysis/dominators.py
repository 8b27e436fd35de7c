"""Reachability, exact dominators and retained sizes, in O(edges × log objects) and without recursion."""

import numpy as np

from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import HeapTables, Hold
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.search import spread


def find_reachable(tables: HeapTables, structure: Structure) -> Array:
    """Return how many fallback edges lie between the roots and each row, or -1 if nothing reaches it."""
    level = fallback_levels(tables.edge_offsets, tables.edge_target, tables.edge_hold, tables.catalog.objects)
    structure.reachable = level >= 0
    return level


def find_dominators(tables: HeapTables, structure: Structure, level: Array) -> None:
    order, dominator = immediate_dominators(
        tables.edge_offsets, tables.edge_target, tables.edge_hold, level, tables.catalog.objects
    )
    structure.dominator_order, structure.dominator = order, dominator
    roots = len(tables.catalog.roots)
    structure.retained_bytes = subtree_sums(np.pad(tables.bytes, (0, roots)), order, dominator)
    ones = np.pad(np.ones(tables.catalog.objects, np.int64), (0, roots))
    structure.retained_objects = subtree_sums(ones, order, dominator)


def immediate_dominators(
    offsets: Array, targets: Array, holds: Array, level: Array, first_root: int
) -> tuple[Array, Array]:
    """The reachable rows in depth-first order, and every row's dominator."""
    counts = counting_edges(offsets, targets, holds, level)
    row_of, number, parent = _depth_first(offsets, targets, counts, first_root)
    starts, predecessors = _predecessors(offsets, targets, counts, row_of, number)
    del counts, number
    numbered = _lengauer_tarjan(parent, starts, predecessors)
    dominator = np.full(len(level), -1, np.int32)
    dominator[row_of[1:]] = row_of[numbered[1:]]
    return row_of[1:], dominator


@kernel
def subtree_sums(weights: Array, order: Array, parent: Array) -> Array:
    """Add each weight to all its ancestors', in place. `order` has parents before children."""
    for at in range(len(order) - 1, -1, -1):
        if parent[order[at]] >= 0:
            weights[parent[order[at]]] += weights[order[at]]
    return weights


@kernel
def fallback_levels(offsets: Array, targets: Array, holds: Array, first_root: int) -> Array:
    rows = len(offsets) - 1
    level = np.full(rows, -1, np.int32)
    seen = np.zeros(rows, np.bool_)
    queue, no_edges = np.empty(rows, np.int32), np.empty(0, np.int64)
    start, end, depth = 0, rows - first_root, 0
    for root in range(first_root, rows):
        seen[root], queue[root - first_root] = True, root
    while start < end:
        # All that ordinary edges reach is one level. Its fallback edges lead to the next.
        end = stop = spread(
            offsets, targets, holds, seen, queue, no_edges, Hold.FALLBACK.value - 1, start, end
        )
        for row in queue[start:stop]:
            level[row] = depth
            for edge in range(offsets[row], offsets[row + 1]):
                if holds[edge] == Hold.FALLBACK and not seen[targets[edge]]:
                    seen[targets[edge]], queue[end] = True, targets[edge]
                    end += 1
        start, depth = stop, depth + 1
    return level


@kernel
def counting_edges(offsets: Array, targets: Array, holds: Array, level: Array) -> Array:
    """An edge counts unless its target is also held by way of fewer fallback edges."""
    counts = np.zeros(len(targets), np.bool_)
    for row in range(len(level)):
        if level[row] >= 0:
            for edge in range(offsets[row], offsets[row + 1]):
                if holds[edge] <= Hold.FALLBACK:
                    counts[edge] = level[row] + (holds[edge] == Hold.FALLBACK) == level[targets[edge]]
    return counts


@kernel
def _depth_first(
    offsets: Array, targets: Array, counts: Array, first_root: int
) -> tuple[Array, Array, Array]:
    """Number the rows from 1. Number 0 is the imagined holder of all roots, and its row is -1."""
    rows = len(offsets) - 1
    number = np.zeros(rows, np.int32)
    row_of = np.full(rows + 1, -1, np.int32)
    parent = np.zeros(rows + 1, np.int32)
    next_edges = np.empty(rows + 1, np.int64)  # a stack: only a deep heap touches much of it
    count = 1
    for root in range(first_root, rows):
        current = number[root] = count
        row_of[count] = root
        count += 1
        depth = 0
        edge = offsets[root]
        while current:
            if edge == offsets[row_of[current] + 1]:
                current = parent[current]
                depth -= 1
                edge = next_edges[max(depth, 0)]
            elif counts[edge] and not number[targets[edge]]:
                next_edges[depth] = edge + 1
                depth += 1
                parent[count] = current
                row_of[count] = targets[edge]
                current = number[targets[edge]] = count
                count += 1
                edge = offsets[targets[edge]]
            else:
                edge += 1
    return row_of[:count], number, parent[:count]


@kernel
def _predecessors(
    offsets: Array, targets: Array, counts: Array, row_of: Array, number: Array
) -> tuple[Array, Array]:
    starts = np.zeros(len(row_of) + 2, np.int64)
    for edge in range(len(targets)):
        if counts[edge]:
            starts[number[targets[edge]] + 2] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    predecessors = np.empty(starts[-1], np.int32)
    for row in range(len(number)):
        for edge in range(offsets[row], offsets[row + 1]):
            if counts[edge]:
                slot = number[targets[edge]] + 1
                predecessors[starts[slot]] = number[row]
                starts[slot] += 1
    return starts, predecessors


@kernel
def _lengauer_tarjan(parent: Array, starts: Array, predecessors: Array) -> Array:
    """Semi-NCA is shorter, but quadratic on a long chain whose payloads something else holds too."""
    count = len(parent)
    semi = np.arange(count, dtype=np.int32)
    best = semi.copy()
    ancestor = parent.copy()
    dominator = np.zeros(count, np.int32)
    bucket = np.zeros(count, np.int32)  # linked through `dominator`, which a waiting node does not need yet
    stack = np.empty(count, np.int32)
    for node in range(count - 1, -1, -1):
        waiting = bucket[node]
        while waiting:
            following = dominator[waiting]
            lowest = _evaluate(waiting, node, ancestor, best, semi, stack)
            dominator[waiting] = lowest if semi[lowest] < semi[waiting] else node
            waiting = following
        if node:
            lowest = parent[node]
            for source in predecessors[starts[node] : starts[node + 1]]:
                if source > node:
                    source = semi[_evaluate(source, node, ancestor, best, semi, stack)]
                lowest = min(lowest, source)
            semi[node] = lowest
            dominator[node] = bucket[lowest]
            bucket[lowest] = node
    for node in range(1, count):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return dominator


@kernel
def _evaluate(node: int, last_unlinked: int, ancestor: Array, best: Array, semi: Array, stack: Array) -> int:
    """The node with the lowest semidominator on the linked path above `node`, compressing that path."""
    depth = 0
    top = node
    while ancestor[top] > last_unlinked:
        stack[depth] = top
        depth += 1
        top = ancestor[top]
    for at in range(depth - 1, -1, -1):
        below = stack[at]
        if semi[best[top]] < semi[best[below]]:
            best[below] = best[top]
        ancestor[below] = ancestor[top]
        top = below
    return best[node]  # type: ignore[no-any-return]
