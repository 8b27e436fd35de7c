"""The source files of blocks, which a dump has without tracing: Proc → compiled code → path."""

import numpy as np

from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import edges_of
from heapgraph.loader.heap.tables import CODE, VALUE_PREFIX, HeapTables
from heapgraph.loader.heap.values import SOURCE_FILE, Values


def block_files(tables: HeapTables, example: str) -> list[str]:
    """For the Procs on the owner path of `example`: the file of the code that most of them share."""
    path = Structure(tables.folder).path[: tables.catalog.objects]
    procs = np.flatnonzero(path == path[np.flatnonzero(tables.address == int(example, 16))[0]])
    code, counts = np.unique(_referred(tables, procs, CODE), return_counts=True)
    if not len(code):
        return []
    # The path is a String, or an Array of the path and the real path. Literals come before it.
    values, offsets, targets = Values(tables), tables.edge_offsets, tables.edge_target
    files = []
    for row in targets[edges_of(offsets, code[[counts.argmax()]])].tolist():
        is_pair = tables.catalog.types[tables.type[row]] == "ARRAY" and tables.length[row] == 2
        text = (
            values[int(targets[offsets[row]]) if is_pair and offsets[row + 1] > offsets[row] else row] or ""
        )
        if SOURCE_FILE.fullmatch(text):
            files.append(text + ("…" if len(text) == VALUE_PREFIX else ""))
    return files[-1:]


def _referred(tables: HeapTables, rows: Array, class_name: str) -> Array:
    names = tables.catalog.class_names
    targets = tables.edge_target[edges_of(tables.edge_offsets, rows)]
    found: Array = targets[
        tables.class_name[targets] == (names.index(class_name) if class_name in names else -1)
    ]
    return found
