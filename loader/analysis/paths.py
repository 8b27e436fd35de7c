"""Sorts objects into owner paths: the class names on the way from a start, with repeats folded.

A path holds no address, index or edge name, so the same path can be found again in the next dump.
"""

from dataclasses import dataclass

import numpy as np

from heapgraph.common.notation import UNREACHABLE
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.namespaces import generated_families
from heapgraph.loader.heap.tables import HeapTables, Trait, Via
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import grown, slot_of

SINGLETON = "(singleton class)"
MAX_DEPTH = 48
# How often a class may occur in one path before it folds. Twice lets a tree's root differ from its nodes.
_OCCURRENCES = 2
# Containers and closures recur in a path without forming a chain: a callback may lie in a class_attribute's
# closure, and keep a controller that has blocks of its own.
_GENERIC_OCCURRENCES = 5
_CLOSURES = ("Proc", "Method", "Binding")


@dataclass
class Paths:
    """A tree in which parents come before their children. Path 0 starts all unreachable objects."""

    parent: Array
    label: Array  # into `labels`
    labels: list[str]


def find_paths(tables: HeapTables, structure: Structure) -> Paths:
    catalog = tables.catalog
    roots = len(catalog.roots)
    owner, order = structure.owner, structure.owner_order
    # A class that starts a path is labelled like its instances. Keep them apart, or they would fold as a repeat.
    labels: Vocabulary[tuple[str, bool]] = Vocabulary()
    labels.code((UNREACHABLE, True))
    families = generated_families(catalog.class_names)
    of_class = np.array(
        [labels.code((families.get(name, name), False)) for name in catalog.class_names], np.int32
    )
    label = np.pad(of_class[tables.class_name], (0, roots))
    # Otherwise each anonymous class would count twice, once for its metaclass.
    label[np.flatnonzero(tables.traits & Trait.SINGLETON.value)] = labels.code((SINGLETON, False))
    is_start = (owner < 0) & structure.reachable
    constants = np.flatnonzero(is_start[: catalog.objects])
    label[constants] = [labels.code((catalog.names[code], True)) for code in tables.name[constants].tolist()]
    label[catalog.objects :] = [labels.code((root.label, True)) for root in catalog.roots]

    traits = np.pad(tables.traits, (0, roots))
    is_closure = np.array([word in _CLOSURES for word, _ in labels.words], np.bool_)
    path, chain_head, visible, depth, parent, path_label = _assign_paths(
        order, owner, label, traits, is_start, is_closure
    )
    structure.path, structure.chain_head, structure.visible, structure.depth = (
        path,
        chain_head,
        visible,
        depth,
    )
    del label, traits, visible, depth

    is_element = np.array([name.startswith("[") for name in catalog.names], np.bool_)
    structure.route = _assign_routes(
        order,
        owner,
        structure.owner_edge,
        path,
        chain_head,
        tables.edge_via,
        tables.edge_argument,
        is_element,
    )
    return Paths(parent, path_label, [word for word, _ in labels.words])


@kernel
def _assign_paths(
    order: Array, owner: Array, label: Array, traits: Array, is_start: Array, is_closure: Array
) -> tuple[Array, Array, Array, Array, Array, Array]:
    rows = len(order)
    path, visible = np.empty(rows, np.int32), np.empty(rows, np.int32)
    chain_head, depth = np.full(rows, -1, np.int32), np.zeros(rows, np.int32)
    parent, path_label = np.empty(rows + 1, np.int32), np.empty(rows + 1, np.int32)
    parent[0], path_label[0] = -1, 0
    paths = 1
    # A step is a path and a label; it leads to a new path or back to an earlier one.
    steps, leads_to = np.empty(rows, np.int64), np.empty(rows, np.int32)
    slots = np.full(1024, -1, np.int32)
    step_count = 0
    for row in order:
        above = owner[row]
        visible[row] = row
        source = -1 if is_start[row] else 0
        if above >= 0:
            source = path[above]
            depth[row] = depth[above] + 1
            if traits[row] & Trait.STORAGE.value:
                path[row], visible[row], chain_head[row] = source, visible[above], chain_head[above]
                continue
        step = source << 32 | label[row]
        slot = slot_of(step, steps, slots)
        if slots[slot] < 0:
            is_container = traits[row] & Trait.CONTAINER.value
            limit = _GENERIC_OCCURRENCES if is_container or is_closure[label[row]] else _OCCURRENCES
            target = _fold(source, label[row], is_container, limit, parent, path_label)
            if target < 0:
                target = paths
                parent[paths], path_label[paths] = source, label[row]
                paths += 1
            steps[step_count], leads_to[step_count], slots[slot] = step, target, step_count
            step_count += 1
            slots = grown(steps, step_count, slots)
        else:
            target = leads_to[slots[slot]]
        path[row] = target
        if parent[target] != source:
            above = visible[above]
            while path[above] != target:
                above = visible[owner[above if chain_head[above] < 0 else chain_head[above]]]
            chain_head[row] = above if chain_head[above] < 0 else chain_head[above]
    return path, chain_head, visible, depth, parent[:paths].copy(), path_label[:paths].copy()


@kernel
def _fold(source: int, label: int, is_container: int, limit: int, parent: Array, path_label: Array) -> int:
    """The earlier path that a step returns to, or -1 if it makes a new one."""
    if source >= 0 and path_label[source] == label and not is_container:
        return source
    nearest = -1
    occurrences = length = 0
    step = source
    while step >= 0:
        if path_label[step] == label:
            nearest = step if nearest < 0 else nearest
            occurrences += 1
        length += 1
        step = parent[step]
    if occurrences >= limit:
        return nearest
    return source if length >= MAX_DEPTH else -1


@kernel
def _assign_routes(
    order: Array,
    owner: Array,
    owner_edge: Array,
    path: Array,
    chain_head: Array,
    via: Array,
    argument: Array,
    is_element: Array,
) -> Array:
    route = np.empty(len(order), np.int32)
    steps = np.empty(len(order), np.int64)
    slots = np.full(1024, -1, np.int32)
    count = 0
    for row in order:
        if chain_head[row] >= 0:
            route[row] = route[chain_head[row]]
            continue
        above = name = -1
        if owner[row] >= 0:
            above = route[owner[row]]
            edge = owner_edge[row]
            if via[edge] == Via.NAME and not is_element[argument[edge]]:
                name = argument[edge]
            elif via[edge] == Via.IS_KEY or via[edge] == Via.CLASS:
                name = -1 - int(via[edge])
        # Three numbers do not fit in 64 bits; mixing in the third makes a collision vanishingly unlikely.
        step = (above << 32 | path[row]) ^ (name + 1) * 0x1E3779B97F4A7C15
        slot = slot_of(step, steps, slots)
        if slots[slot] < 0:
            steps[count] = step
            route[row] = slots[slot] = count
            count += 1
            slots = grown(steps, count, slots)
        else:
            route[row] = slots[slot]
    return route
