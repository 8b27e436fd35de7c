"""Sums an analysed heap into its outline: some thousands of nodes, whatever the heap's size."""

from typing import Any

import numpy as np
import xxhash

from heapgraph.common.notation import SUPERCLASS_EDGE
from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.analysis.paths import Paths
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.tables import HeapTables, Trait
from heapgraph.loader.outline.dominator_groups import dominator_groups, retainer_nodes
from heapgraph.loader.outline.elements import Outline
from heapgraph.loader.outline.gems import gem_nodes
from heapgraph.loader.outline.owner_paths import OwnerPathOutline
from heapgraph.loader.outline.totals import SiteTotals, class_nodes, generation_nodes

# Made at boot and never moved, so their addresses tell processes apart.
_LANDMARKS = ("BasicObject", "Kernel", "Object")


def build_outline(tables: HeapTables, structure: Structure, paths: Paths) -> tuple[Outline, dict[str, Any]]:
    """The outline, and the properties of its `Dump` node."""
    groups, group_threshold = dominator_groups(tables, structure, Namer(tables, structure))
    classes, generations = class_nodes(tables, structure), generation_nodes(tables)
    retainers = retainer_nodes(tables, structure, Namer(tables, structure))
    gems = gem_nodes(tables, structure)
    sites = SiteTotals(tables)
    owner_paths = OwnerPathOutline(tables, structure, paths, Namer(tables, structure))
    owners = owner_paths.graph(sites)

    catalog = tables.catalog
    totals = ("objects", "bytes", "reachable_objects", "reachable_bytes")
    facts = {
        **catalog.process,
        **{name: sum(classes.columns[name]) for name in totals},
        "runtime": catalog.runtime,
        "used_bytes": int(tables.used_bytes.sum(where=structure.reachable[: catalog.objects])),
        "references": len(tables.edge_target),
        "has_roots": bool(catalog.roots),
        "has_superclasses": SUPERCLASS_EDGE in catalog.names,
        "has_gems": bool(gems),
        "traced_objects": int(np.count_nonzero(tables.site >= 0)),
        "min_generation": min(generations.columns["number"], default=None),
        "max_generation": max(generations.columns["number"], default=None),
        "sites_doubtful": catalog.sites_doubtful,
        "partial": catalog.partial,
        "has_lost_records": catalog.has_lost_records,
        "stable_addresses": catalog.stable_addresses,
        "repaired_lines": catalog.repaired_lines,
        "skipped_lines": catalog.skipped_lines,
        "warnings": catalog.warnings,
        "path_threshold_bytes": owner_paths.threshold,
        "site_threshold_bytes": sites.threshold,
        "group_threshold_bytes": group_threshold,
        "lineage": _lineage(tables),
    }
    nodes = [classes, generations, retainers, *gems, *groups.nodes, *owners.nodes]
    return Outline(nodes, groups.relationships + owners.relationships), facts


def _lineage(tables: HeapTables) -> str | None:
    catalog = tables.catalog
    constants = np.flatnonzero(tables.traits & Trait.CONSTANT.value)
    named = zip(tables.name[constants].tolist(), tables.address[constants].tolist(), strict=True)
    addresses = sorted(address for code, address in named if catalog.names[code] in _LANDMARKS)
    return (
        xxhash.xxh3_64_hexdigest(repr(addresses).encode()) if addresses and catalog.stable_addresses else None
    )
