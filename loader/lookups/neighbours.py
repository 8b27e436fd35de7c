"""One object, what is next to it, and the paths that lead to it."""

import numpy as np

from heapgraph.common.rows import Row
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import Hold, Trait, Via
from heapgraph.loader.lookups.objects import TableGraph

_MAX_HOLDERS = 200  # as in other-holders.cypher


def one_object(objects: TableGraph, address: str) -> list[Row]:
    row = _row(objects, address)
    site_code, dominator = objects.tables.site[row], objects.structure.dominator[row]
    site = objects.catalog.sites[site_code] if site_code >= 0 else None
    found = {
        "object": objects.node(row),
        "site": site and site.label,
        "method": site and site.method,
        "dominator": objects.node(dominator) if dominator >= 0 else None,
        "references": len(objects.edges_from(row)),
        "referrers": len(objects.edges_into([row])),
    }
    return [found]


def find_module(objects: TableGraph, name: str, limit: int) -> list[Row]:
    classes = [code for code, each in enumerate(objects.catalog.class_names) if each in ("Class", "Module")]
    modules = objects.nodes(np.flatnonzero(np.isin(objects.tables.class_name, classes)))
    found = [
        {key: each[key] for key in ("address", "type", "retained_bytes")}
        for each in modules
        if each["label"] == name
    ]
    return sorted(found, key=lambda each: (-each["retained_bytes"], each["address"]))[:limit]


def references(objects: TableGraph, address: str, limit: int) -> list[Row]:
    edges = objects.edges_from(_row(objects, address))
    found = _largest(objects, edges, objects.targets[edges], np.zeros(len(edges), np.bool_), limit)
    return [row | {"value": node.get("value")} for row, node in found]


def referrers(objects: TableGraph, address: str, limit: int) -> list[Row]:
    edges = objects.edges_into([_row(objects, address)])
    found = _largest(objects, edges, objects.sources(edges), objects.holds[edges] == Hold.FALLBACK, limit)
    return [row | {"reachable": node.get("reachable", True)} for row, node in found]


def owner_path(objects: TableGraph, address: str) -> list[Row]:
    return [{"path": _path(objects, _row(objects, address))}]


def class_paths(objects: TableGraph, limit: int, **parameters: str) -> list[Row]:
    rows = np.flatnonzero(objects.tables.class_name == objects.catalog.class_names.index(parameters["class"]))
    retained, addresses = objects.structure.retained_bytes[rows], objects.address_order(rows)
    _, route, counts = np.unique(objects.structure.route[rows], return_inverse=True, return_counts=True)
    sizes = np.bincount(route, objects.tables.bytes[rows]).astype(np.int64)
    largest = np.lexsort((addresses, retained, route))[np.cumsum(counts) - 1]
    return [
        {"objects": int(counts[at]), "bytes": int(sizes[at]), "path": _path(objects, int(rows[largest[at]]))}
        for at in np.lexsort((addresses[largest], retained[largest], -sizes, -counts))[:limit]
    ]


def other_holders(objects: TableGraph, address: str, limit: int) -> list[Row]:
    row, structure = _row(objects, address), objects.structure
    edges = objects.edges_into([row])
    is_reference = (objects.holds[edges] != Hold.FALLBACK) & (objects.tables.edge_via[edges] != Via.CLASS)
    holders = np.unique(objects.sources(edges[is_reference]))
    owner, owns = objects.owns(row)
    traits = np.where(holders < objects.count, objects.tables.traits.take(holders, mode="clip"), 0)
    is_wanted = (holders != owner) & structure.reachable[holders]
    is_wanted &= traits & (Trait.INTERNAL | Trait.STORAGE) != Trait.INTERNAL
    if "skipped" in owns:
        is_wanted &= (structure.route[holders] != structure.route[row]) & (
            holders != structure.dominator[row]
        )
    holders = holders[is_wanted]
    found = []
    for holder in holders[np.argsort(objects.address_order(holders))[:_MAX_HOLDERS]].tolist():
        path = _path(objects, holder)
        if all(node.get("address") != address for node in path["nodes"]):
            found.append(
                {
                    "address": path["nodes"][-1].get("address"),
                    "class": path["nodes"][-1]["label"],
                    "path": path,
                }
            )
    return sorted(
        found, key=lambda each: (len(each["path"]["nodes"]), each["address"] or "~", each["class"])
    )[:limit]


def _row(objects: TableGraph, address: str) -> int:
    return int(objects.rows_at([address])[0])


def _path(objects: TableGraph, row: int) -> Row:
    rows, relationships = [row], []
    while (above := objects.owns(rows[-1]))[0] >= 0:
        rows.append(above[0])
        relationships.append(above[1])
    return {"nodes": objects.nodes(rows[::-1]), "relationships": relationships[::-1]}


def _largest(
    objects: TableGraph, edges: Array, ends: Array, is_last: Array, limit: int
) -> list[tuple[Row, Row]]:
    """The columns that `references` and `referrers` share, each with the node at the other end."""
    order = np.lexsort((objects.address_order(ends), -objects.structure.retained_bytes[ends], is_last))
    # An object may be there under several names, and roots have no address. Text decides between those.
    chosen = order[np.isin(ends[order], ends[order[:limit]]) | (ends[order] >= objects.count)]
    found = [
        (
            {
                **{key: node.get(key) for key in ("address", "class", "label")},
                "via": objects.edge_names[edge],
                "fallback": bool(objects.holds[edge] == Hold.FALLBACK),
                "retained_bytes": node["retained_bytes"],
            },
            node,
            last,
        )
        for edge, node, last in zip(
            edges[chosen].tolist(), objects.nodes(ends[chosen]), is_last[chosen], strict=True
        )
    ]

    def position(row: Row, last: bool) -> tuple[bool, int, str, str, bool, str]:
        return (
            last,
            -row["retained_bytes"],
            row["address"] or "~",
            row["label"],
            row["via"] is None,
            row["via"] or "",
        )

    return [
        (row, node) for row, node, _ in sorted(found, key=lambda each: position(each[0], each[2]))[:limit]
    ]
