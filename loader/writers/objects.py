"""Writes a dump's object level over Bolt."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from arro3.core import RecordBatch

from heapgraph.common.progress import Progress
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.kernels.parallel import in_parallel
from heapgraph.loader.outline.elements import Columns
from heapgraph.loader.store.leases import Lease
from heapgraph.loader.writers import bolt
from heapgraph.loader.writers.object_graph import ObjectGraph

_BLOCK = 5_000  # objects in one transaction
_MAX_REFERENCES = 8 * _BLOCK  # a block with more leaves its relationships for later
_ENDS = ["start", "end"]


def write_objects(lease: Lease, tables: HeapTables, progress: Progress) -> None:
    """Neighbours in a heap mostly belong together, so most relationships go with their block of objects."""
    graph = ObjectGraph(tables)
    blocks = _Blocks(tables)
    with progress.step(f"Writing the objects of {lease.dump}", graph.size()) as advance:

        def write_block(numbered: tuple[int, RecordBatch]) -> Array:
            number, objects = numbered
            first = number * _BLOCK
            near = (
                graph.relationships_near(slice(first, first + objects.num_rows))
                if blocks.is_light[number]
                else {}
            )
            links = {type_name: _where(batch, blocks.is_inside(batch)) for type_name, batch in near.items()}
            columns = {name: _columns(batch, lambda rows: rows - first) for name, batch in links.items()}
            ids = bolt.create_linked_nodes(lease, "Object", _lists(objects), columns)
            advance(objects.num_rows + sum(batch.num_rows for batch in links.values()))
            return np.array(ids, np.int64)

        ids = list(in_parallel(write_block, enumerate(graph.object_batches(_BLOCK))))
        node_id = np.concatenate([*ids, np.array(bolt.create_nodes(lease, *graph.root_nodes()), np.int64)])
        bolt.create_nodes(lease, *graph.location_nodes())

        def write_crossing(typed: tuple[str, RecordBatch]) -> int:
            type_name, batch = typed
            columns = dict(_columns(batch, node_id.take))
            bolt.create_relationships(lease, type_name, columns.pop("start"), columns.pop("end"), columns)
            return batch.num_rows

        # One at a time: two transactions that touch the same objects would deadlock.
        for count in in_parallel(write_crossing, _crossing(graph, blocks), threads=1):
            advance(count)


class _Blocks:
    def __init__(self, tables: HeapTables) -> None:
        self._objects = objects = tables.catalog.objects
        bounds = np.append(np.arange(0, objects + 1, _BLOCK), objects)
        self.is_light: Array = np.diff(tables.edge_offsets[bounds]) <= _MAX_REFERENCES

    def is_inside(self, relationships: RecordBatch) -> Array:
        """Which of them are written with their block."""
        starts, ends = (relationships[end].to_numpy() for end in _ENDS)
        block = ends // _BLOCK
        return (starts // _BLOCK == block) & (starts < self._objects) & self.is_light[block]  # type: ignore[no-any-return]


def _crossing(graph: ObjectGraph, blocks: _Blocks) -> Iterator[tuple[str, RecordBatch]]:
    for type_name, batches in graph.relationship_batches(5 * bolt.BATCH).items():
        for batch in batches:
            yield type_name, _where(batch, ~blocks.is_inside(batch))


def _columns(relationships: RecordBatch, number_of: Callable[[Array], Array]) -> Columns:
    ends = {end: number_of(relationships[end].to_numpy()).tolist() for end in _ENDS}
    return ends | _lists(relationships, skipped=len(_ENDS))


def _where(batch: RecordBatch, is_wanted: Array) -> RecordBatch:
    return batch.take(np.flatnonzero(is_wanted))


def _lists(batch: RecordBatch, skipped: int = 0) -> dict[str, list[Any]]:
    return {name: list(batch[name].to_pylist()) for name in batch.column_names[skipped:]}
