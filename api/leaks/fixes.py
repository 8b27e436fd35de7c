"""Asks `whatif` about the holders of suspects."""

from dataclasses import replace
from typing import TYPE_CHECKING

from heapgraph.api.heaps import local_heap, rows_at
from heapgraph.api.stored import StoredDump
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.report import Holder, Suspect

if TYPE_CHECKING:
    from heapgraph.loader.analysis.whatif.heap import Heap

# The kinds of holder that a program can empty.
_CLEARABLE = ("container", "chain", "global variable", "thread-local", "local variable")
_RUNNING = ("Thread", "Fiber")
_MAX_RANKED = 8  # paths of holders; each takes a pass over the heap


def with_fixes(dump: StoredDump, suspects: list[Suspect]) -> list[Suspect]:
    """The suspects with what clearing their holders would free in `dump`, the last one of their report.

    They share one pass over the heap. Without the parsed tables that would be slow, and is left out.
    """
    heap = local_heap(dump) if any(map(is_clearable, suspects)) else None
    if heap is None:
        return suspects
    import numpy as np

    from heapgraph.loader.analysis.whatif.simulation import freed_by_each

    holders = {
        at: np.array(rows)
        for at, suspect in enumerate(suspects)
        if is_clearable(suspect) and (rows := _holder_rows(dump, heap, suspect.holders))
    }
    fixed = list(suspects)
    for at, freed in zip(holders, freed_by_each(heap, [*holders.values()]) if holders else [], strict=True):
        fixed[at] = replace(fixed[at], freed_objects=len(freed), freed_bytes=int(heap.bytes[freed].sum()))
        fixed[at] = replace(fixed[at], holders=_ranked(dump, heap, fixed[at]))
    return fixed


def _ranked(dump: StoredDump, heap: "Heap", suspect: Suspect) -> list[Holder]:
    """The holders in the order of what emptying those at each path would free."""
    import numpy as np

    from heapgraph.loader.analysis.whatif.simulation import Simulation

    paths = list(dict.fromkeys(holder.path for holder in suspect.holders))
    if len(paths) == 1:
        return suspect.holders
    freed = {}
    for path in paths[:_MAX_RANKED]:
        rows = _holder_rows(dump, heap, [holder for holder in suspect.holders if holder.path == path])
        freed[path] = int(heap.bytes[Simulation(heap, np.array(rows)).freed].sum())
    # Holders that keep the same objects each free little alone. Then the owner of the objects stays first.
    first = max(freed, key=freed.__getitem__)
    first = first if is_most(freed[first], suspect.freed_bytes or 0) else paths[0]
    holders = [replace(holder, freed_bytes=freed.get(holder.path)) for holder in suspect.holders]
    return sorted(holders, key=lambda holder: (holder.path != first, -(holder.freed_bytes or 0)))


def is_clearable(suspect: Suspect) -> bool:
    """Whether all its holders are known, and of a kind that a program can empty."""
    return (
        suspect.grows_by == "number"
        and suspect.holder_count <= len(suspect.holders)
        and all(h.address and h.kind in _CLEARABLE and h.class_name not in _RUNNING for h in suspect.holders)
    )


def _holder_rows(dump: StoredDump, heap: "Heap", holders: list[Holder]) -> list[int]:
    """Empty if a holder is a class or module, which would lose its methods too."""
    rows = rows_at(dump, heap, [holder.address for holder in holders if holder.address])
    return [] if heap.is_module[rows].any() else rows
