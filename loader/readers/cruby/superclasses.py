"""Names the edge from each class to the next in its chain of ancestors, which may be an included module."""

from dataclasses import replace

import numpy as np

from heapgraph.common.notation import SUPERCLASS_EDGE
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of, sources_of
from heapgraph.loader.heap.tables import HeapTables, Via


def name_superclasses(tables: HeapTables, superclasses: dict[int, int]) -> None:
    """Call it after the sidecar: a class that also has its superclass in a constant has an edge for each."""
    rows = np.array(sorted(superclasses), np.int64)
    wanted = np.array([superclasses[row] for row in rows.tolist()], np.int64)
    offsets, via, argument = tables.edge_offsets, tables.edge_via, tables.edge_argument
    edges = edges_of(offsets, rows)
    fits = tables.edge_target[edges] == np.repeat(wanted, offsets[rows + 1] - offsets[rows])
    edges = _one_for_each_source(offsets, edges[fits & (via[edges] != Via.CLASS)], via)
    if not len(edges):
        return
    catalog = tables.catalog
    via[edges], argument[edges] = Via.NAME, len(catalog.names)
    tables.edge_via, tables.edge_argument = via, argument
    tables.finish(replace(catalog, names=[*catalog.names, SUPERCLASS_EDGE]))


def _one_for_each_source(offsets: Array, edges: Array, via: Array) -> Array:
    """An edge from each source, nameless if possible."""
    edges = edges[np.argsort(via[edges] != Via.UNKNOWN, kind="stable")]
    chosen: Array = edges[np.unique(sources_of(offsets, edges), return_index=True)[1]]
    return chosen
