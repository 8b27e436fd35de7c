"""Owner paths in outline: totals that can be compared between dumps, with holders, sites and samples."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from heapgraph.common.notation import ARROW
from heapgraph.common.origins import APPLICATION, RUBY, gem_of
from heapgraph.loader.analysis.dominators import subtree_sums
from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.analysis.paths import Paths
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import CODE, HeapTables, Trait
from heapgraph.loader.kernels.grouping import best_per_group, largest_per_code, pair_codes, sums
from heapgraph.loader.outline.elements import Nodes, Outline, Relationships
from heapgraph.loader.outline.folding import OTHER, nearest_kept, threshold
from heapgraph.loader.outline.holders import Role, find_holdings, group_holders
from heapgraph.loader.outline.totals import SiteTotals

_MIN_BYTES = 2048
_MAX_PATHS = 6000
_CODE_DISCOUNT = 16  # compiled code would fill two thirds of a Rails outline, and hardly ever changes
# So that a huge table that counts as unused, like the allocation tracer's, keeps its name.
_SPARE_DISCOUNT = 256
_MAX_FOLDED_KEYS = 50_000
_MAX_SHARED = 1000
_SITES_PER_PATH = 6
_EXAMPLES = 3


class OwnerPathOutline:
    def __init__(self, tables: HeapTables, structure: Structure, paths: Paths, namer: Namer) -> None:
        self._tables, self._structure, self._paths, self._namer = tables, structure, paths, namer
        count = len(paths.parent)
        path = structure.path[: tables.catalog.objects]
        # Storage goes to an extra path, so that what is said of instances leaves it out.
        self._instance_path = np.where(
            structure.visible[: len(path)] == np.arange(len(path), dtype=np.int32), path, count
        )
        self._own = {
            "objects": np.bincount(path, minlength=count),
            "bytes": sums(path, tables.bytes, count),
            "used_bytes": sums(path, tables.used_bytes, count),
        }
        self._instances = np.bincount(self._instance_path, minlength=count + 1)[:-1]
        order = np.arange(count, dtype=np.int32)
        self._total = {name: subtree_sums(own.copy(), order, paths.parent) for name, own in self._own.items()}
        is_code = np.array([label == CODE for label in paths.labels])[paths.label]
        in_code = nearest_kept(paths.parent, is_code) >= 0
        weight = subtree_sums(
            self._own["used_bytes"] // np.where(in_code, _CODE_DISCOUNT, 1), order, paths.parent
        )
        weight = np.maximum(weight, self._total["bytes"] // _SPARE_DISCOUNT)
        self.threshold = threshold(weight, _MIN_BYTES, _MAX_PATHS)
        self._is_kept = weight >= self.threshold
        self._kept = np.flatnonzero(self._is_kept)
        self._keys = _keys(paths)

    def graph(self, sites: SiteTotals) -> Outline:
        tables, structure = self._tables, self._structure
        own_bytes = sums(
            structure.visible[: tables.catalog.objects], tables.used_bytes, len(structure.visible)
        )
        own_bytes = own_bytes[: tables.catalog.objects]
        holdings = find_holdings(tables, structure, self._is_kept, own_bytes)
        holders = group_holders(holdings, tables, structure, self._paths, self._keys, self._namer)
        widest = np.minimum(self._instances, 1)
        owned = (holdings.role == Role.OWNER) | (holdings.role == Role.CHAIN)
        np.maximum.at(widest, holdings.path[owned], holdings.count[owned])

        columns = self._kept_columns() | self._examples(own_bytes) | self._generations()
        columns["widest"] = widest[self._kept].tolist()
        parents = self._add_folded(columns)
        children = np.flatnonzero(parents >= 0)
        site_nodes, allocated_at = self._sites(sites)
        keeps = {"objects": holders.objects.tolist(), "role": holders.roles}
        return Outline(
            [Nodes("OwnerPath", columns), site_nodes, holders.nodes],
            [
                Relationships(
                    "HOLDS",
                    "OwnerPath",
                    self._position(parents[children]),
                    "OwnerPath",
                    children.tolist(),
                    {},
                ),
                Relationships(
                    "KEEPS",
                    "Holder",
                    range(len(holders.roles)),
                    "OwnerPath",
                    self._position(holders.path),
                    keeps,
                ),
                self._also_holds(holdings.shared),
                allocated_at,
            ],
        )

    def _position(self, paths: Array) -> list[int]:
        return np.searchsorted(self._kept, paths).tolist()  # type: ignore[no-any-return]

    def _kept_columns(self) -> dict[str, Any]:
        paths, kept = self._paths, self._kept
        root_kinds = {root.label: root.kind for root in self._tables.catalog.roots}
        root_kinds[paths.labels[0]] = "unreachable"
        labels = [paths.labels[code] for code in paths.label[kept].tolist()]
        rows: dict[int, tuple[str, int, str]] = {}  # text, depth and start
        for path, parent, label in zip(kept.tolist(), paths.parent[kept].tolist(), labels, strict=True):
            if parent < 0:
                rows[path] = label, 0, root_kinds.get(label, "constant")
            else:
                text, depth, start = rows[parent]
                begins_anew = label == "Thread" and start == "VM table" and depth < 2
                rows[path] = label if begins_anew else text + ARROW + label, depth + 1, start
        return {
            "key": [self._keys[path] for path in kept.tolist()],
            "label": labels,
            **{
                name: [row[at] for row in rows.values()] for at, name in enumerate(("text", "depth", "start"))
            },
            "instances": self._instances[kept].tolist(),
            **{name: values[kept].tolist() for name, values in self._own.items()},
            **{f"total_{name}": values[kept].tolist() for name, values in self._total.items()},
        }

    def _examples(self, own_bytes: Array) -> dict[str, Any]:
        tables, namer = self._tables, self._namer
        size = len(self._is_kept) + 1
        largest = self._best_rows(own_bytes, size)
        has_sample = (tables.traits & Trait.HAS_VALUE.value != 0) | (tables.name >= 0)
        # The latest elements of a collection are found last, and are the most likely to be the leak.
        found = np.empty(len(self._structure.owner_order), np.int64)
        found[self._structure.owner_order] = np.arange(len(found), dtype=np.int32)
        found = found[: len(has_sample)]
        found[tables.generation >= 0] += len(self._structure.owner_order)  # the VM's tables keep no order
        found[~has_sample] = -1
        latest = self._best_rows(found, size)
        return {
            "addresses": [[*map(namer.address, rows)] for rows in largest],
            "largest": [int(own_bytes[rows[0]]) if rows else 0 for rows in largest],
            "origin": [self._origin(rows[0]) if rows else "vm" for rows in largest],
            "samples": [
                list(dict.fromkeys(filter(None, map(namer.sample, rows)))) or None for rows in latest
            ],
        }

    def _best_rows(self, scores: Array, size: int) -> list[list[int]]:
        """For each kept path, its instances with the highest scores that are not negative."""
        ranks = []
        for _ in range(_EXAMPLES):
            best = largest_per_code(self._instance_path, scores, size)[self._kept]
            ranks.append((best, scores[best]))
            scores[best[best >= 0]] = -1
        for best, original in reversed(ranks):
            scores[best[best >= 0]] = original[best >= 0]
        return [
            [row for row in rows if row >= 0] for rows in np.stack([best for best, _ in ranks], 1).tolist()
        ]

    def _origin(self, row: int) -> str:
        namer, catalog = self._namer, self._tables.catalog
        if namer.has(row, Trait.INTERNAL) or namer.has(row, Trait.BOOKKEEPING):
            return "vm"
        name = namer.class_name(row)
        if namer.type(row) not in ("OBJECT", "STRUCT") or name == "Object":
            return "core"
        # A class without compiled methods, such as a Struct, goes with its namespace.
        namespace = name.partition("::")[0]
        while name and name not in catalog.class_files:
            name = name.rpartition("::")[0]
        is_library = (
            _is_library_class(name, catalog.class_files[name]) if name else namespace in self._libraries
        )
        return "library" if is_library else "application"

    @cached_property
    def _libraries(self) -> set[str]:
        """The top-level namespaces in which most classes are a library's."""
        votes: dict[str, int] = defaultdict(int)
        for name, file in self._tables.catalog.class_files.items():
            votes[name.partition("::")[0]] += 1 if _is_library_class(name, file) else -1
        return {namespace for namespace, balance in votes.items() if balance > 0}

    def _generations(self) -> dict[str, Any]:
        _, path, generation = pair_codes(self._instance_path, self._tables.generation)
        size = len(self._is_kept) + 1
        newest = np.full(size, -1, np.int32)
        np.maximum.at(newest, path, generation)
        return {
            "generations": np.bincount(path[generation >= 0], minlength=size)[self._kept].tolist(),
            "newest_generation": [number if number >= 0 else None for number in newest[self._kept].tolist()],
        }

    def _add_folded(self, columns: dict[str, Any]) -> Array:
        """Append an "(other)" child to each path that has folded ones. Return every node's parent."""
        folded = np.flatnonzero(~self._is_kept & (self._own["objects"] > 0))
        above, which = np.unique(nearest_kept(self._paths.parent, self._is_kept)[folded], return_inverse=True)
        members: dict[int, list[int]] = defaultdict(list)
        if len(folded) <= _MAX_FOLDED_KEYS:
            for node, path in zip(which.tolist(), folded.tolist(), strict=True):
                members[node].append(path)
        parents = self._position(above)
        rest = {name: sums(which, own[folded], len(above)).tolist() for name, own in self._own.items()}
        is_start = (above < 0).tolist()
        added: dict[str, Any] = {
            **rest,
            **{f"total_{name}": values for name, values in rest.items()},
            "instances": sums(which, self._instances[folded], len(above)).tolist(),
            "key": [f"{self._keys[path] if path >= 0 else ''}+" for path in above.tolist()],
            "label": [OTHER] * len(above),
            "text": [
                OTHER if top else columns["text"][at] + ARROW + OTHER
                for at, top in zip(parents, is_start, strict=True)
            ],
            "depth": [
                0 if top else columns["depth"][at] + 1 for at, top in zip(parents, is_start, strict=True)
            ],
            "folded": [True] * len(above),
        }
        instances, total_bytes = self._instances.tolist(), self._total["bytes"].tolist()
        for name, values in (("keys", self._keys), ("instances", instances), ("bytes", total_bytes)):
            added[f"folded_{name}"] = [
                [values[path] for path in members[node]] or None for node in range(len(above))
            ]
        for name in columns.keys() | added.keys():
            columns[name] = columns.get(name, [None] * len(self._kept)) + added.get(name, [None] * len(above))
        return np.concatenate((self._paths.parent[self._kept], above))

    def _sites(self, sites: SiteTotals) -> tuple[Nodes, Relationships]:
        codes, path, entry = pair_codes(self._instance_path, sites.code)
        objects = np.bincount(codes)
        is_kept = np.append(self._is_kept, False)[path] & (sites.site[entry] >= 0)
        # A site with a handful of objects is noise, unless the path itself has only a few.
        is_main = (objects >= 10) | (objects * 3 >= np.append(self._instances, 0)[path])
        pairs = np.flatnonzero(is_kept & is_main)
        pairs = pairs[best_per_group(path[pairs], objects[pairs], _SITES_PER_PATH)]
        nodes, position = sites.nodes(entry[pairs])
        starts, ends = self._position(path[pairs]), position[entry[pairs]].tolist()
        return nodes, Relationships(
            "ALLOCATED_AT", "OwnerPath", starts, "Site", ends, {"objects": objects[pairs].tolist()}
        )

    def _also_holds(self, shared: Array) -> Relationships:
        codes, starts, ends = pair_codes(*np.ascontiguousarray(shared.T))
        objects, instances = np.bincount(codes), self._instances[ends]
        # Not a stray reference, and not many references to one common object.
        pairs = np.flatnonzero((objects >= 8) & (objects * 10 >= instances) & (objects <= instances * 4))
        pairs = pairs[objects[pairs] >= threshold(objects[pairs], 0, _MAX_SHARED)]
        holders, held = self._position(starts[pairs]), self._position(ends[pairs])
        return Relationships(
            "ALSO_HOLDS", "OwnerPath", holders, "OwnerPath", held, {"objects": objects[pairs].tolist()}
        )


def _keys(paths: Paths) -> list[str]:
    keys: list[str] = []
    for parent, label in zip(paths.parent.tolist(), paths.label.tolist(), strict=True):
        step = f"{keys[parent] if parent >= 0 else ''} {paths.labels[label]}"
        keys.append(xxhash.xxh3_64_hexdigest(step.encode(errors="replace")))
    return keys


def _is_library_class(name: str, file: str) -> bool:
    """`file` defines one of its methods, which a gem may have generated, as Active Record does in a model."""
    gem = gem_of(file)
    if gem == APPLICATION:
        return False
    # A gem's own classes lie in a namespace, or in a file that is named after them.
    return "::" in name or gem == RUBY or name.lower() in file.rpartition("/")[2].replace("_", "")
