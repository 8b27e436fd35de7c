"""Writes a dump's object level."""

import numpy as np
import pyarrow as pa

from heapgraph.common.progress import Progress
from heapgraph.loader.object_graph import ObjectGraph
from heapgraph.loader.parallel import in_parallel
from heapgraph.loader.tables import HeapTables
from heapgraph.loader.writers import bolt
from heapgraph.loader.writers.claims import Claim


def write_objects(claim: Claim, tables: HeapTables, progress: Progress) -> None:
    graph = ObjectGraph(tables)
    with progress.step(f"Writing the objects of {claim.dump}", graph.size()) as advance:

        def write_nodes(batch: pa.RecordBatch) -> list[int]:
            created = bolt.create_nodes(claim, "Object", batch.to_pydict())
            advance(len(created))
            return created

        ids = [
            np.array(created, np.int64)
            for created in in_parallel(write_nodes, graph.object_batches(bolt.BATCH))
        ]
        node_id = np.concatenate([*ids, np.array(bolt.create_nodes(claim, *graph.root_nodes()), np.int64)])
        bolt.create_nodes(claim, *graph.location_nodes())

        def write_relationships(typed: tuple[str, pa.RecordBatch]) -> int:
            type_name, batch = typed
            starts, ends = (node_id[batch[end].to_numpy()].tolist() for end in ("start", "end"))
            bolt.create_relationships(
                claim, type_name, starts, ends, batch.drop_columns(["start", "end"]).to_pydict()
            )
            return len(starts)

        by_type = graph.relationship_batches(bolt.BATCH)
        typed_batches = ((type_name, batch) for type_name, batches in by_type.items() for batch in batches)
        # One at a time: two transactions that touch the same objects would deadlock.
        for count in in_parallel(write_relationships, typed_batches, threads=1):
            advance(count)
