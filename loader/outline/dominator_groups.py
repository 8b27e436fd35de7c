"""The dominator tree in outline: like siblings merged, and the largest single retainers."""

import numpy as np

from heapgraph.loader.analysis.dominators import subtree_sums
from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.tables import HeapTables, Trait
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import grown, largest_per_code, slot_of, sums
from heapgraph.loader.outline.elements import Nodes, Outline, Relationships
from heapgraph.loader.outline.folding import OTHER, nearest_kept, threshold

ALL = "(all)"
_MAX_GROUPS = 1500
_MAX_SUMMED = 20_000
_MAX_DEPTH = 40
_RETAINERS = 500


def dominator_groups(tables: HeapTables, structure: Structure, namer: Namer) -> tuple[Outline, int]:
    """Also return the threshold under which groups are folded."""
    label, labels = _labels(tables)
    objects = tables.catalog.objects
    is_container = np.pad(tables.traits & Trait.CONTAINER.value != 0, (0, len(label) - objects))
    group, parent, group_label, depth = _merge(
        structure.dominator_order, structure.dominator, label, is_container
    )
    del label, is_container
    # Unreachable objects are in no group: they land in an extra slot, which is cut off.
    group = np.where(group[:objects] < 0, len(parent), group[:objects]).astype(np.int32)
    own = {
        "objects": np.bincount(group, minlength=len(parent) + 1)[:-1],
        "bytes": sums(group, tables.bytes, len(parent) + 1)[:-1],
    }
    order = np.arange(len(parent), dtype=np.int32)
    retained = {name: subtree_sums(values.copy(), order, parent) for name, values in own.items()}
    largest = largest_per_code(group, structure.retained_bytes[:objects], len(parent) + 1)

    least = threshold(retained["bytes"], 0, _MAX_GROUPS)
    is_kept = (retained["bytes"] >= least) & (retained["objects"] > 0)
    is_kept[0] = True
    kept, folded = np.flatnonzero(is_kept), np.flatnonzero(~is_kept & (own["objects"] > 0))
    above, which = np.unique(nearest_kept(parent, is_kept)[folded], return_inverse=True)
    rest = {name: sums(which, values[folded], len(above)).tolist() for name, values in own.items()}
    summed: list[list[str]] = [[] for _ in above]
    heaviest = largest_per_code(group_label[folded], retained["bytes"][folded], len(labels))
    heaviest[group_label[kept]] = -1
    heaviest = heaviest[heaviest >= 0]
    for at in heaviest[np.argsort(-retained["bytes"][folded[heaviest]], kind="stable")][
        :_MAX_SUMMED
    ].tolist():
        summed[which[at]].append(labels[group_label[folded[at]]])
    columns = {
        "label": [labels[code] for code in group_label[kept].tolist()] + [OTHER] * len(above),
        "depth": [*depth[kept].tolist(), *(depth[above] + 1).tolist()],
        "address": [namer.address(row) if row >= 0 else None for row in largest[kept].tolist()]
        + [None] * len(above),
        "folded": [None] * len(kept) + [True] * len(above),
        "summed": [None] * len(kept) + [names or None for names in summed],
        **{name: own[name][kept].tolist() + rest[name] for name in own},
        **{f"retained_{name}": retained[name][kept].tolist() + rest[name] for name in own},
    }
    starts = np.searchsorted(kept, np.concatenate((parent[kept[1:]], above))).tolist()
    tree = Relationships(
        "DOMINATES", "DominatorGroup", starts, "DominatorGroup", range(1, len(starts) + 1), {}
    )
    return Outline([Nodes("DominatorGroup", columns)], [tree]), least


def retainer_nodes(tables: HeapTables, structure: Structure, namer: Namer) -> Nodes:
    objects = tables.catalog.objects
    retained = structure.retained_bytes[:objects]
    # Each link of a chain retains nearly as much as the one before, and would fill the list.
    in_chain = (structure.chain_head[:objects] >= 0) & (structure.depth[:objects] > _MAX_DEPTH)
    in_chain |= (structure.chain_head[:objects] >= 0) & (structure.path[structure.owner] == structure.path)[
        :objects
    ]
    listed = structure.reachable[:objects] & ~in_chain
    rows = np.flatnonzero(listed & (retained >= threshold(retained[listed], 1, _RETAINERS - 1) - 1))
    rows = rows[np.lexsort((tables.address[rows], -retained[rows]))[:_RETAINERS]]
    described = {
        "address": namer.address,
        "class": namer.class_name,
        "label": namer.label,
        "path": namer.path,
    }
    return Nodes(
        "Retainer",
        {
            **{name: [describe(row) for row in rows.tolist()] for name, describe in described.items()},
            "bytes": tables.bytes[rows].tolist(),
            "length": [length if length >= 0 else None for length in tables.length[rows].tolist()],
            "retained_bytes": retained[rows].tolist(),
            "retained_objects": structure.retained_objects[rows].tolist(),
        },
    )


def _labels(tables: HeapTables) -> tuple[Array, list[str]]:
    catalog = tables.catalog
    labels: Vocabulary[str] = Vocabulary()
    labels.code(ALL)
    of_class = np.array([*map(labels.code, catalog.class_names)], np.int32)
    of_root = np.array([labels.code(root.label) for root in catalog.roots], np.int32)
    label = np.concatenate((of_class[tables.class_name], of_root))
    constants = np.flatnonzero(tables.traits & Trait.CONSTANT.value)
    words = (catalog.types[code].lower() for code in tables.type[constants].tolist())
    names = (catalog.names[code] for code in tables.name[constants].tolist())
    label[constants] = [labels.code(f"{word} {name}") for word, name in zip(words, names, strict=True)]
    return label, labels.words


@kernel
def _merge(
    order: Array, dominator: Array, label: Array, is_container: Array
) -> tuple[Array, Array, Array, Array]:
    group = np.full(len(dominator), -1, np.int32)
    steps = np.empty(len(order) + 1, np.int64)  # each group's parent and label
    depth = np.empty(len(order) + 1, np.int32)
    steps[0], depth[0] = -1 << 32, 0
    slots = np.full(1024, -1, np.int32)
    count = 1
    for row in order:
        above = group[dominator[row]] if dominator[row] >= 0 else 0
        repeats = steps[above] & 0xFFFFFFFF == label[row] and not is_container[row]
        if repeats or depth[above] == _MAX_DEPTH:
            group[row] = above
            continue
        step = above << 32 | label[row]
        slot = slot_of(step, steps, slots)
        if slots[slot] < 0:
            steps[count], depth[count] = step, depth[above] + 1
            group[row] = slots[slot] = count
            count += 1
            slots = grown(steps, count, slots)
        else:
            group[row] = slots[slot]
    return group, (steps[:count] >> 32).astype(np.int32), steps[:count].astype(np.int32), depth[:count]
