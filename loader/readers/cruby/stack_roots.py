"""Gives threads back what was on their stacks, which a fork has emptied, and names their local variables."""

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import HeapTables, Hold, Via


def restore(tables: HeapTables, holder: Array, target: Array, name: Array) -> None:
    """One root is a thread or fiber, an object, and the code of a name, which may be empty.

    A stack also has the receiver of every running method. So a restored edge counts only if nothing else
    holds the object, and a constant does not lose what it retains to a request that passes through it.
    """
    offsets, targets, names = tables.edge_offsets, tables.edge_target, tables.catalog.names
    via, argument = tables.edge_via, tables.edge_argument
    is_named = name != (names.index("") if "" in names else -1)
    is_new = np.ones(len(holder), bool)
    order = np.argsort(holder, kind="stable")
    for roots in np.split(order, np.flatnonzero(np.diff(holder[order])) + 1) if len(order) else []:
        start, end = offsets[holder[roots[0]] : holder[roots[0]] + 2]
        edge_to = {held: edge for edge, held in enumerate(targets[start:end].tolist(), start)}
        for root in roots.tolist():
            if (edge := edge_to.get(int(target[root]))) is not None:
                is_new[root] = False
                if is_named[root] and via[edge] == Via.UNKNOWN:
                    via[edge], argument[edge] = Via.NAME, name[root]
    new = order[is_new[order]]
    at = offsets[holder[new] + 1]
    tables.edge_target = np.insert(targets, at, target[new])
    tables.edge_hold = np.insert(tables.edge_hold, at, Hold.FALLBACK)
    tables.edge_via = np.insert(via, at, np.where(is_named[new], Via.NAME, Via.UNKNOWN))
    tables.edge_argument = np.insert(argument, at, np.where(is_named[new], name[new], 0))
    offsets[1:] += np.cumsum(np.bincount(holder[new], minlength=len(offsets) - 1))
    tables.edge_offsets = offsets
