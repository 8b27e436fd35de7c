"""Answers `whatif`: what emptying some objects would free."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from heapgraph.api.heaps import rows_at
from heapgraph.api.object_names import ObjectName, Resolver
from heapgraph.api.stored import StoredDump
from heapgraph.common.arguments import check_cleared
from heapgraph.common.rows import Row

if TYPE_CHECKING:
    from heapgraph.loader.analysis.whatif.heap import Heap


_MAX_WARNINGS = 10  # about single objects; a class can name thousands


@dataclass(frozen=True)
class WhatIf:
    dump: str
    cleared: list[Row]  # address, label, length
    freed_objects: int
    freed_bytes: int  # without the cleared objects' own buffers
    classes: list[Row]  # what is freed, largest first: class, objects, bytes
    surviving_objects: int  # that the cleared and the freed objects refer to, and that something else holds
    still_held_by: list[Row]  # address, label, length, path, holders, objects, bytes, held_class, fallback
    weakly_held_objects: int  # not counted as freed, but only a VM cache or a stack scan holds them
    weakly_held_bytes: int
    warnings: list[str]


def whatif(dump: StoredDump, *objects: ObjectName, limit: int = 10) -> WhatIf:
    """What the next GC would free if these objects lost every reference except to their class.

    `limit` is for the list of remaining holders.
    """
    check_cleared(objects)
    resolver = Resolver(dump.require("roots"))
    addresses = [address for name in objects for address in resolver.all(name)]
    return _answer(dump, resolver.heap, rows_at(dump, resolver.heap, addresses), limit)


def _answer(dump: StoredDump, heap: "Heap", rows: list[int], limit: int) -> WhatIf:
    import numpy as np

    from heapgraph.loader.analysis.whatif.simulation import Reachability, Simulation

    simulation = Simulation(heap, np.array(rows))
    survivors, weakly_held = simulation.survivors(), simulation.weakly_held()
    warnings = []
    for row in rows:
        name = f"{heap.label(row)} {heap.address[row]:#x}"
        if simulation.reachability[row] == Reachability.GARBAGE:
            warnings.append(f"No GC root reaches {name}, so clearing it changes nothing.")
        elif heap.is_module[row]:
            warnings.append(f"{name} is a class or module: emptying it takes its methods and constants too.")
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [
            f"{len(warnings) - _MAX_WARNINGS:,} more objects are unreachable, or classes."
        ]
    if (simulation.reachability[survivors] == Reachability.PRESUMED).any():
        warnings.append(
            "Some objects are not counted as freed because a root that the dump omits probably holds them."
        )
    return WhatIf(
        dump=dump.label,
        cleared=[simulation.describe(row) for row in rows],
        freed_objects=len(simulation.freed),
        freed_bytes=int(heap.bytes[simulation.freed].sum()),
        classes=simulation.by_class(),
        surviving_objects=len(survivors),
        still_held_by=simulation.holders(survivors, limit),
        weakly_held_objects=len(weakly_held),
        weakly_held_bytes=int(heap.bytes[weakly_held].sum()),
        warnings=warnings,
    )
