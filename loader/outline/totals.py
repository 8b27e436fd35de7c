"""Totals by class, by allocation site and by GC generation."""

import numpy as np

from heapgraph.common.origins import gem_of
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.tables import HeapTables, Site
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import pair_codes, sums
from heapgraph.loader.outline.elements import Nodes
from heapgraph.loader.outline.folding import OTHER, threshold

_MAX_SITES = 2500


def class_nodes(tables: HeapTables, structure: Structure) -> Nodes:
    names = tables.catalog.class_names
    class_name, sizes = tables.class_name, tables.bytes
    reachable = structure.reachable[: len(class_name)]
    outermost = _outermost(structure.dominator_order, structure.dominator, class_name, len(names))
    columns = {
        "objects": np.bincount(class_name, minlength=len(names)),
        "bytes": sums(class_name, sizes, len(names)),
        "reachable_objects": sums(class_name, reachable, len(names)),
        "reachable_bytes": sums(class_name, sizes * reachable, len(names)),
        "retained_bytes": sums(class_name[outermost], structure.retained_bytes[outermost], len(names)),
        "retained_objects": sums(class_name[outermost], structure.retained_objects[outermost], len(names)),
    }
    types = tables.catalog.types
    columns["wraps_c_data"] = (
        sums(class_name, tables.type == (types.index("DATA") if "DATA" in types else -1), len(names)) > 0
    )
    used = np.flatnonzero(columns["objects"])
    return Nodes(
        "Class", {"name": [names[code] for code in used], **{k: v[used].tolist() for k, v in columns.items()}}
    )


def generation_nodes(tables: HeapTables) -> Nodes:
    generation = tables.generation
    codes, numbers, _ = pair_codes(generation, generation)
    traced = numbers >= 0
    return Nodes(
        "Generation",
        {
            "number": numbers[traced].tolist(),
            "label": [f"GC {number}" for number in numbers[traced].tolist()],
            "objects": np.bincount(codes)[traced].tolist(),
            "bytes": sums(codes, tables.bytes, len(numbers))[traced].tolist(),
        },
    )


class SiteTotals:
    """Objects by site and class. `code` gives each object's entry."""

    def __init__(self, tables: HeapTables) -> None:
        self._catalog = tables.catalog
        self.code, self.site, self._class_name = pair_codes(tables.site, tables.class_name)
        self._objects = np.bincount(self.code)
        self._bytes = sums(self.code, tables.bytes, len(self.site))
        self.threshold = threshold(self._bytes[self.site >= 0], 0, _MAX_SITES)

    def nodes(self, wanted: Array) -> tuple[Nodes, Array]:
        """Fold the small entries that are not `wanted`. Also return each entry's position among the nodes."""
        catalog = self._catalog
        kept = self._bytes >= self.threshold
        kept[wanted] = True
        traced = np.flatnonzero(self.site >= 0)
        entries: Vocabulary[tuple[Site | str, int]] = Vocabulary()
        position = np.full(len(kept), -1)
        position[traced] = [
            entries.code((catalog.sites[site], name) if keep else (catalog.sites[site].file, -1))
            for site, name, keep in zip(
                *(c[traced].tolist() for c in (self.site, self._class_name, kept)), strict=True
            )
        ]
        sites = [site if isinstance(site, Site) else Site(site, None, None) for site, _ in entries.words]
        columns = {
            **site_columns(sites),
            "class": [catalog.class_names[name] if name >= 0 else OTHER for _, name in entries.words],
            "folded": [name < 0 or None for _, name in entries.words],
            "objects": sums(position[traced], self._objects[traced], len(sites)).tolist(),
            "bytes": sums(position[traced], self._bytes[traced], len(sites)).tolist(),
        }
        return Nodes("Site", columns), position


def site_columns(sites: list[Site]) -> dict[str, list[str | int | None]]:
    gems = {file: gem_of(file) for file in {site.file for site in sites}}
    return {
        "label": [site.label for site in sites],
        "file": [site.file for site in sites],
        "line": [site.line for site in sites],
        "method": [site.method for site in sites],
        "gem": [gems[site.file] for site in sites],
    }


@kernel
def _outermost(order: Array, dominator: Array, class_name: Array, classes: int) -> Array:
    """The objects that no other instance of their class dominates.

    Laid out so that each subtree of dominators is one range, an object is nested if the last
    outermost instance's range has not ended yet.
    """
    size = np.ones(len(dominator), np.int32)
    for row in order[::-1]:
        if dominator[row] >= 0:
            size[dominator[row]] += size[row]
    next_free = np.empty(len(dominator), np.int32)
    laid_out = np.empty(len(order), np.int32)
    next_top = 0
    for row in order:
        if dominator[row] < 0:
            position = next_top
            next_top += size[row]
        else:
            position = next_free[dominator[row]]
            next_free[dominator[row]] += size[row]
        laid_out[position] = row
        next_free[row] = position + 1
    covered_until = np.zeros(classes, np.int32)
    count = 0
    for position in range(len(laid_out)):
        row = laid_out[position]
        if row < len(class_name) and position >= covered_until[class_name[row]]:
            covered_until[class_name[row]] = position + size[row]
            laid_out[count] = row
            count += 1
    return laid_out[:count]
