"""Finds the objects that each hold several instances of one owner path. A leak's holder is among these."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.analysis.paths import MAX_DEPTH, Paths
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import METHOD, HeapTables, Hold, Trait, Via
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import best_per_group, pair_codes, sums
from heapgraph.loader.outline.elements import Nodes

_COLLECTION = 8  # instances from which any object counts as a collection; for a container two will do
_LARGE_BYTES = 2048
_GROUPS_PER_PATH = 8
_FEW_ADDRESSES = 4
_MAX_ADDRESSES = 1000
# These keep their members in a Hash that their users never see.
_WRAPPERS = ("Set", "Concurrent::Map")
_THREADS = ("Thread", "Fiber")


class Role(IntEnum):
    OWNER = 0
    ALSO = 1
    ITSELF = 2
    CHAIN = 3  # an owner, through a chain


@dataclass
class Holdings:
    """One entry for each holder, path and role."""

    holder: Array
    path: Array
    role: Array
    count: Array
    shared: Array  # the two paths of each reference to an object that another holder owns


def find_holdings(tables: HeapTables, structure: Structure, is_kept: Array, own_bytes: Array) -> Holdings:
    """`own_bytes` are each object's used bytes with those of its storage."""
    catalog = tables.catalog
    traits = np.pad(tables.traits, (0, len(catalog.roots)), constant_values=Trait.CONTAINER)
    path, owner, visible = structure.path, structure.owner, structure.visible
    class_name = np.pad(tables.class_name, (0, len(catalog.roots)), constant_values=-1)
    found, shared = _count_holdings(
        tables.edge_offsets,
        tables.edge_target,
        tables.edge_hold,
        tables.edge_via,
        traits,
        class_name,
        path,
        owner,
        visible,
        structure.chain_head,
        is_kept,
    )
    holder, target, role, count = found.T
    large = np.flatnonzero(own_bytes >= _LARGE_BYTES)
    large = large[is_kept[path[large]] & (traits[large] & Trait.INTERNAL.value == 0)]
    holder = np.concatenate((holder, large))

    wrappers = [code for code, name in enumerate(catalog.class_names) if name in _WRAPPERS]
    above = visible[owner[holder]]
    wrapped = (
        (owner[holder] >= 0)
        & np.isin(class_name[above], wrappers)
        & (traits[holder] & Trait.CONTAINER.value != 0)
    )
    codes, holder, target = pair_codes(
        np.where(wrapped, above, holder),
        np.concatenate((target * len(Role) + role, path[large] * len(Role) + Role.ITSELF.value)),
    )
    count = sums(codes, np.concatenate((count, own_bytes[large])), len(holder))
    return Holdings(holder, target // len(Role), target % len(Role), count, shared)


@dataclass
class HolderGroups:
    nodes: Nodes
    path: Array
    roles: list[str]
    objects: Array


def group_holders(
    holdings: Holdings, tables: HeapTables, structure: Structure, paths: Paths, keys: list[str], namer: Namer
) -> HolderGroups:
    """Merge holders that lie on one route, come from one site and hold the same path."""
    site = np.where(
        holdings.holder < tables.catalog.objects, tables.site.take(holdings.holder, mode="clip"), -1
    )
    likeness, _, _ = pair_codes(structure.route[holdings.holder], site)
    group, _, target = pair_codes(likeness, holdings.path * len(Role) + holdings.role)
    path, role = target // len(Role), target % len(Role)
    totals, members = sums(group, holdings.count, len(target)), np.bincount(group, minlength=len(target))
    kept = best_per_group(target, totals, _GROUPS_PER_PATH)
    # An ordinary object refers to a few shared things; only a collection of them is a second holder.
    kept = kept[(role[kept] != Role.ALSO) | (totals[kept] >= _COLLECTION)]
    limit = np.zeros(len(target), np.int64)
    limit[kept] = np.where(members > _MAX_ADDRESSES, _FEW_ADDRESSES, _MAX_ADDRESSES)[kept]
    entries = np.flatnonzero(limit[group])
    listed = entries[best_per_group(group[entries], holdings.count[entries], limit)]
    kept, starts = np.unique(group[listed], return_index=True)

    rows, counts = holdings.holder[listed], holdings.count[listed].tolist()
    in_heap = np.minimum(rows, tables.catalog.objects - 1)
    addresses = [*map(hex, tables.address[in_heap].tolist())]
    lengths = np.where(rows == in_heap, tables.length[in_heap], -1).tolist()
    firsts = rows[starts]
    own_path = structure.path[firsts]
    kinds = _Kinds(tables, structure, namer)
    columns: dict[str, Any] = {
        name: [] for name in ("label", "path", "kind", "site", "addresses", "counts", "lengths")
    }
    spans = zip(starts.tolist(), [*starts[1:].tolist(), len(listed)], strict=False)
    for code, row, (start, end) in zip(kept.tolist(), firsts.tolist(), spans, strict=True):
        kind, has_address = kinds.of(row, paths.labels[paths.label[path[code]]], role[code])
        columns["label"].append(namer.label(row))
        columns["path"].append(namer.path(row, any_element=members[code] > 1))
        columns["kind"].append(kind)
        columns["site"].append(namer.site(row))
        columns["addresses"].append(addresses[start:end] if has_address else [])
        columns["counts"].append(counts[start:end])
        columns["lengths"].append(lengths[start:end])
    columns["key"] = [keys[own] for own in own_path.tolist()]
    columns["holders"] = members[kept].tolist()
    roles = [Role(code).name.lower() if code != Role.CHAIN else "owner" for code in role[kept].tolist()]
    objects = np.where(role == Role.ITSELF, members, totals)[kept]
    return HolderGroups(Nodes("Holder", columns), path[kept], roles, objects)


class _Kinds:
    def __init__(self, tables: HeapTables, structure: Structure, namer: Namer) -> None:
        self._catalog, self._namer = tables.catalog, namer
        self._owner, self._visible = structure.owner, structure.visible
        self._owner_edge, self._edge_hold = structure.owner_edge, tables.edge_hold

    def of(self, row: int, held: str, role: int) -> tuple[str, bool]:
        """The holder's kind in plain words, and whether it is an object that the user's code can reach."""
        namer = self._namer
        if (
            held == "Thread"
            and role != Role.ITSELF
            and (namer.is_root(row) or namer.class_name(row) == "Ractor")
        ):
            return "sleeping thread", False
        if namer.is_root(row):
            return self._root_kind(row), False
        if role == Role.CHAIN:
            return "chain", True
        if namer.is_module(row) and role != Role.ITSELF:
            return "method table" if held == METHOD else "constant table", True
        above = int(self._visible[self._owner[row]]) if self._owner[row] >= 0 else row
        if namer.class_name(row) in _THREADS or namer.class_name(above) in _THREADS:
            return "local variable" if self._is_on_stack(row, above) else "thread-local", True
        if namer.is_root(above) and self._root_kind(above) == "global variable":
            return "global variable", True
        if namer.has(row, Trait.INTERNAL) or namer.is_module(row):
            return "VM table", True
        if role != Role.ITSELF and namer.has(row, Trait.CONTAINER) and self._is_c_root(above):
            return "C container", True
        return "grows in place" if role == Role.ITSELF else "container", True

    def _is_on_stack(self, row: int, thread: int) -> bool:
        """The agent's reader gives a thread's references from its stack the weakest hold."""
        if self._namer.class_name(row) in _THREADS:
            return False
        while self._owner[row] != thread:  # a block's variables lie in storage
            row = int(self._owner[row])
        return bool(self._edge_hold[self._owner_edge[row]] == Hold.FALLBACK)

    def _is_c_root(self, row: int) -> bool:
        """Whether it is a root under which CRuby lists what C code has registered with the collector."""
        is_cruby_root = self._catalog.runtime == "cruby" and self._namer.is_root(row)
        return is_cruby_root and self._root_kind(row) in ("C global", "VM table")

    def _root_kind(self, row: int) -> str:
        return self._catalog.roots[row - self._catalog.objects].kind


@kernel
def _count_holdings(
    offsets: Array,
    targets: Array,
    holds: Array,
    via: Array,
    traits: Array,
    class_name: Array,
    path: Array,
    owner: Array,
    visible: Array,
    chain_head: Array,
    is_kept: Array,
) -> tuple[Array, Array]:
    """Rows of holder, path, role and count, several of which may belong together; and `Holdings.shared`."""
    shared = np.empty((len(targets), 2), np.int32)
    shared_end = 0
    found = np.empty((len(targets) + len(path), 4), np.int32)
    end = 0
    tally = np.zeros(2 * len(is_kept), np.int32)  # for one source: by path, and by whether it is the owner
    touched = np.empty(2 * len(is_kept), np.int32)
    last_source = np.full(len(path), -1, np.int32)
    links = np.zeros(len(path), np.int32)  # for a chain's head, how many follow it
    for source in range(len(path)):
        count = 0
        holder = visible[source]
        for edge in range(offsets[source], offsets[source + 1]):
            target = targets[edge]
            if (
                last_source[target] == source
                or traits[target] & Trait.STORAGE.value
                or not is_kept[path[target]]
            ):
                continue
            last_source[target] = source
            is_also = owner[target] != source
            if is_also:
                is_reference = (
                    via[edge] != Via.CLASS and holds[edge] != Hold.CODE and holds[edge] != Hold.FALLBACK
                )
                if not is_reference or owner[target] < 0 or visible[owner[target]] == holder:
                    continue
                if is_kept[path[source]] and path[source] != path[target]:
                    shared[shared_end, 0], shared[shared_end, 1] = path[source], path[target]
                    shared_end += 1
            slot = 2 * path[target] + is_also
            if not tally[slot]:
                touched[count] = slot
                count += 1
            tally[slot] += 1
        for edge in range(offsets[source], offsets[source + 1]):
            target = targets[edge]
            is_link = owner[target] == source and chain_head[target] >= 0 and visible[target] == target
            if is_link and last_source[target] == source and tally[2 * path[target]] < _COLLECTION:
                last_source[target] = -1
                links[chain_head[target]] += 1
        is_container = traits[source] & Trait.CONTAINER.value or traits[holder] & Trait.CONTAINER.value
        # Storage may be one of many pieces of its holder, so each of its references counts.
        least = 1 if holder != source and is_container else 2 if is_container else _COLLECTION
        for slot in touched[:count]:
            if tally[slot] >= least:
                found[end, 0], found[end, 1], found[end, 2], found[end, 3] = (
                    holder,
                    slot // 2,
                    slot % 2,
                    tally[slot],
                )
                end += 1
            tally[slot] = 0
    for head in range(len(path)):
        if links[head] >= _COLLECTION:
            # The chain's holder is the owner of its first link, which may come before the fold.
            first = above = head
            for _ in range(MAX_DEPTH):
                if owner[above] < 0 or owner[owner[above]] < 0:
                    break
                above = visible[owner[above]]
                if class_name[above] == class_name[head] and not traits[head] & Trait.CONTAINER.value:
                    first = above
            if owner[first] >= 0:
                found[end, 0], found[end, 1] = visible[owner[first]], path[head]
                found[end, 2], found[end, 3] = Role.CHAIN.value, links[head] + 1
                end += 1
    return found[:end], shared[:shared_end]
