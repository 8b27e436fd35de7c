"""The signs in a dump that a growing collection is a default which its users share by mistake."""

import numpy as np

from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.tables import HeapTables, Trait


def default_signs(tables: HeapTables, address: str) -> list[str]:
    """Which of "frozen owner" and "hash default" apply to the object at `address`."""
    structure = Structure(tables.folder)
    row = int(np.flatnonzero(tables.address == int(address, 16))[0])
    owner = int(structure.visible[structure.owner[row]]) if structure.owner[row] >= 0 else -1
    if not 0 <= owner < tables.catalog.objects:
        return []
    owner_type = tables.catalog.types[tables.type[owner]]
    references = tables.edge_target[tables.edge_offsets[owner] : tables.edge_offsets[owner + 1]]
    signs = {
        "frozen owner": owner_type in ("HASH", "ARRAY", "STRUCT")
        and tables.traits[owner] & Trait.FROZEN.value,
        # `hash[key] << x` leaves the Hash empty, and `hash[key] <<= x` stores the default under every key.
        "hash default": owner_type == "HASH" and (tables.length[owner] == 0 or (references == row).sum() > 1),
    }
    return [sign for sign, applies in signs.items() if applies]
