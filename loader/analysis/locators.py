"""Tells a running process how to find a holder that a dump has shown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heapgraph.common.locator import Locator, LocatorStep
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.addresses import AddressIndex
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.heap.values import EdgeNames

# Keys and indexes differ from one holder to its successor, and may be secrets.
_LASTING_NAME = re.compile(r"@|::|\$|\(local ")
_NAME_IN_CODE = re.compile(r"@|::|\$|\(local of ")
# The application names these, and not the variable in which they keep their entries.
_COLLECTIONS = ("Set", "SortedSet", "OpenStruct", "Concurrent::Map")
_MAX_LOCATOR_STEPS = 8


class LocatedHolder(NamedTuple):
    locator: Locator
    # The nearest variable or constant above the holder, as the one step from its owner. Code that adds must name it.
    name: Locator | None
    is_lasting: bool  # the holder, or a predecessor in its place, was there in the first dump


class _Link(NamedTuple):
    address: int
    class_name: str
    name: str  # of the reference to it


def locate_holders(series: Sequence[HeapTables], addresses: Sequence[str]) -> list[LocatedHolder | None]:
    """For holders of the last dump. None for a holder that no lasting object leads to."""
    first, last = _Chains(series[0]), _Chains(series[-1])
    return [_locate(last.to(int(address, 16)), first) for address in addresses]


def sites_of_class(tables: HeapTables, class_name: str) -> list[str]:
    """Every line at which a traced instance was made, as `file:line`."""
    catalog = tables.catalog
    codes = [code for code, name in enumerate(catalog.class_names) if name == class_name]
    sites = np.unique(tables.site[np.isin(tables.class_name, codes)])
    return list(dict.fromkeys(catalog.sites[code].label for code in sites.tolist() if code >= 0))


def _locate(chain: list[_Link], first: "_Chains") -> LocatedHolder | None:
    # A fiber's locals are read through its thread.
    if [link.class_name for link in chain[-1:]] == ["Fiber"]:
        chain = chain[:-1]
    # An address alone proves little, as slots are reused. With the same owner too it is the same object.
    lasting = [at for at in range(len(chain)) if _is_same(chain[: at + 1], first.to(chain[at].address))]
    start = max(lasting, default=0)
    if not chain or len(chain) - start > _MAX_LOCATOR_STEPS:
        return None
    steps = [LocatorStep(link.name, link.class_name) for link in chain[start + 1 :]]
    named = [
        at
        for at in range(1, min(start + 2, len(chain)))
        if _NAME_IN_CODE.match(chain[at].name) and chain[at - 1].class_name not in _COLLECTIONS
    ]
    if not all(step.name for step in steps) and len(steps) == 1:
        # It is new in a container that has others like it, so it is followed alone.
        locator, is_lasting = Locator(chain[-1].address, chain[-1].class_name, []), False
    else:
        locator, is_lasting = Locator(chain[start].address, chain[start].class_name, steps), bool(lasting)
    if not named:
        return LocatedHolder(locator, None, is_lasting)
    owner, held = chain[named[-1] - 1], chain[named[-1]]
    return LocatedHolder(
        locator,
        Locator(owner.address, owner.class_name, [LocatorStep(held.name, held.class_name)]),
        is_lasting,
    )


def _is_same(chain: list[_Link], earlier: list[_Link]) -> bool:
    return [link[:2] for link in chain[-2:]] == [link[:2] for link in earlier[-2:]]


class _Chains:
    def __init__(self, tables: HeapTables) -> None:
        structure = Structure(tables.folder)
        self._catalog, self._names = tables.catalog, EdgeNames(tables)
        self._address, self._class_name = tables.address, tables.class_name
        self._owner, self._owner_edge, self._visible = (
            structure.owner,
            structure.owner_edge,
            structure.visible,
        )
        self._index = AddressIndex(self._address)

    def to(self, address: int) -> list[_Link]:
        """The nearest owners that Ruby code can see, then the object. A root has the address 0."""
        if not address:
            return [_Link(0, "", "")]
        row = self._index.row_at(address)
        chain: list[_Link] = []
        while row >= 0 and len(chain) <= _MAX_LOCATOR_STEPS:
            if row >= self._catalog.objects:
                return [_Link(0, "", ""), *chain]
            edge, owner = int(self._owner_edge[row]), int(self._owner[row])
            name = (self._names[edge] or "") if edge >= 0 else ""
            class_name = self._catalog.class_names[self._class_name[row]]
            chain.insert(
                0, _Link(int(self._address[row]), class_name, name if _LASTING_NAME.match(name) else "")
            )
            row = int(self._visible[owner]) if owner >= 0 else -1
        return chain
