"""The objects in which a dump's memory piles up, straight from its file. No store and no server is involved."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from heapgraph.common.progress import Progress
from heapgraph.loader import pipeline
from heapgraph.loader.analysis.memory_limit import analysis_threads
from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.analysis.stages import analyse
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import MODULE_TYPES, HeapTables, Trait
from heapgraph.loader.store.table_cache import TableCache, file_errors

_MIN_SHARE = 0.01  # of the heap
_OWN_STACKS = ("Thread", "Fiber", "Ractor")  # they are large by their stacks, whatever they hold


class LargeHolder(NamedTuple):
    path: str
    length: int | None  # elements, pairs, or a string's bytes
    retained_bytes: int
    share: float  # of the reachable heap


def largest_holders(dump: Path, limit: int, memory: int | None) -> list[LargeHolder]:
    """Largest first. None lies inside another. `memory` is a budget in bytes."""
    with file_errors(), TableCache().workspace() as folder:
        tables = pipeline.parse(dump, folder, Progress(), allow_truncated=False).tables
        structure, _ = analyse(tables, analysis_threads(tables, memory))
        namer, retained = Namer(tables, structure), structure.retained_bytes
        total = int(tables.bytes.sum(where=structure.reachable[: tables.catalog.objects]))
        chosen: list[int] = []
        for row in _piles(tables, structure, _MIN_SHARE * total).tolist():
            shown = int(structure.visible[row])
            is_applications = not (
                namer.has(shown, Trait.INTERNAL)
                or namer.has(shown, Trait.BOOKKEEPING)
                or namer.type(shown) in ("ROOT", *MODULE_TYPES)
            )
            if (
                is_applications
                and namer.class_name(shown) not in _OWN_STACKS
                and not _lies_in(row, chosen, structure)
            ):
                chosen.append(row)
            if len(chosen) == limit:
                break
        return [
            LargeHolder(
                namer.path(int(structure.visible[row])),
                length if (length := int(tables.length[row])) >= 0 else None,
                int(retained[row]),
                int(retained[row]) / total,
            )
            for row in chosen
        ]


def _piles(tables: HeapTables, structure: Structure, least: float) -> Array:
    """The large objects that are no mere wrapper of one other, largest first. A chain counts at its first link."""
    retained = structure.retained_bytes[: tables.catalog.objects]
    large = np.flatnonzero((retained >= least / 2) & (structure.chain_head[: len(retained)] < 0))
    above = structure.dominator[large]
    wrappers = above[(above >= 0) & (2 * retained[large] > structure.retained_bytes[above])]
    piles: Array = large[(retained[large] >= least) & ~np.isin(large, wrappers)]
    return piles[np.argsort(-retained[piles], kind="stable")]


def _lies_in(row: int, others: list[int], structure: Structure) -> bool:
    while row >= 0 and row not in others:
        row = int(structure.dominator[row])
    return row >= 0
