"""Words for single objects and edges, and the text of an object's owner path."""

from heapgraph.common.notation import ANY_ELEMENT, UNREACHABLE, Hop, path_text
from heapgraph.loader.analysis.structure import SPELLED_OUT_DEPTH, Structure
from heapgraph.loader.heap.tables import HeapTables, Trait
from heapgraph.loader.heap.values import EdgeNames, Values


class Namer:
    """Names objects and paths. It keeps many columns mapped but reads few of their pages."""

    def __init__(self, tables: HeapTables, structure: Structure) -> None:
        self._catalog = tables.catalog
        self._values = Values(tables)
        self._address, self._type, self._traits = tables.address, tables.type, tables.traits
        self._class_name, self._name, self._site = tables.class_name, tables.name, tables.site
        self._edge_names = EdgeNames(tables)
        self._owner, self._owner_edge = structure.owner, structure.owner_edge
        self._chain_head, self._depth = structure.chain_head, structure.depth
        self._reachable = structure.reachable
        self._hops: dict[int, Hop] = {}

    def is_root(self, row: int) -> bool:
        return row >= self._catalog.objects

    def has(self, row: int, trait: Trait) -> bool:
        return not self.is_root(row) and bool(self._traits.item(row) & trait)

    def address(self, row: int) -> str:
        return hex(self._address.item(row))

    def class_name(self, row: int) -> str:
        if self.is_root(row):
            return self._catalog.roots[row - self._catalog.objects].label
        return self._catalog.class_names[self._class_name.item(row)]

    def type(self, row: int) -> str:
        return "ROOT" if self.is_root(row) else self._catalog.types[self._type.item(row)]

    def is_module(self, row: int) -> bool:
        return self.type(row) in ("CLASS", "MODULE")

    def label(self, row: int) -> str:
        """A class's or module's own name; for anything else, the name of its class."""
        if self.is_module(row) and self._name[row] >= 0:
            return self._catalog.names[self._name.item(row)]
        return self.class_name(row)

    def site(self, row: int) -> str | None:
        if self.is_root(row) or self._site[row] < 0:
            return None
        return self._catalog.sites[self._site.item(row)].label

    def sample(self, row: int) -> str | None:
        """A string's value or a block's label."""
        if self._name[row] >= 0 and not self.is_module(row):
            return self._catalog.names[self._name.item(row)]
        return self._values[row]

    def path(self, row: int, any_element: bool = False) -> str:
        """With `any_element`, the text fits every object on the same route."""
        hops = []
        while row >= 0:
            hop = self._hops.get(row) or self._hop(row)
            if any_element and hop.via and hop.via.startswith("["):
                hop = hop._replace(via=ANY_ELEMENT)
            hops.append(hop)
            start, row = row, self._chain_head.item(row) if hop.skipped else self._owner.item(row)
        if not self._reachable[start]:
            hops.append(Hop(UNREACHABLE, is_root=True))
        return path_text(hops[::-1])

    def _hop(self, row: int) -> Hop:
        edge, head, depth = self._owner_edge.item(row), self._chain_head.item(row), self._depth.item(row)
        self._hops[row] = hop = Hop(
            self.label(row),
            self._edge_names[edge] if edge >= 0 else None,
            self.is_root(row),
            self.has(row, Trait.CONTAINER),
            self.has(row, Trait.STORAGE),
            depth - self._depth.item(head) - 1 if head >= 0 and depth > SPELLED_OUT_DEPTH else 0,
        )
        return hop
