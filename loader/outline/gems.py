"""Bills every reachable object to a gem: the one that defines it, or else that of its owner."""

from typing import Any

import numpy as np

from heapgraph.common.origins import RUBY
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.definitions import read_definitions
from heapgraph.loader.heap.tables import CODE, METHOD, MODULE_TYPES, HeapTables, Trait, Via
from heapgraph.loader.kernels.compiling import kernel
from heapgraph.loader.kernels.grouping import sums
from heapgraph.loader.outline.elements import Nodes

# What these hold is the program's, but no file says whose.
_GLOBALS, _THREADS = "(global variables)", "(threads)"
_RUBY, _HOLDERS = 0, 3  # the code of RUBY, and how many codes it and the two above take


def gem_nodes(tables: HeapTables, structure: Structure) -> list[Nodes]:
    """Nothing for a dump that does not show where code is defined, or what holds what."""
    catalog, definitions = tables.catalog, read_definitions(tables)
    if not definitions or not catalog.roots:
        return []
    names: Vocabulary[str] = Vocabulary()
    codes = np.array([*map(names.code, (RUBY, _GLOBALS, _THREADS, *definitions.versions))], np.int32)
    gem = np.full(catalog.objects + len(catalog.roots), -1, np.int32)
    gem[catalog.objects :] = [
        names.code(_GLOBALS if root.kind == "global variable" else RUBY) for root in catalog.roots
    ]
    gem[_instances(tables, "Thread")] = names.code(_THREADS)
    gem[_instances(tables, "RubyVM")] = _RUBY  # some Rubies list it among the global variables
    gem[definitions.rows] = codes[_HOLDERS:][definitions.gem]
    is_code = np.zeros(len(gem), np.bool_)
    is_code[_instances(tables, CODE, METHOD)] = True
    is_module = np.array([word in MODULE_TYPES for word in catalog.types])[tables.type]
    is_part = is_module | (tables.traits & (Trait.INTERNAL | Trait.STORAGE) == Trait.INTERNAL)
    _inherit(
        structure.owner_order,
        structure.owner,
        tables.edge_offsets,
        tables.edge_target,
        tables.edge_via,
        gem,
        is_code,
    )

    reachable = structure.reachable[: catalog.objects]
    gem, sizes, count = gem[: catalog.objects][reachable], tables.bytes[reachable], len(names.words)
    is_code = (is_code[: catalog.objects] | is_part)[reachable]
    figures = {
        "objects": np.bincount(gem, minlength=count),
        "bytes": sums(gem, sizes, count),
        "code_bytes": sums(gem[is_code], sizes[is_code], count),
    }
    used = np.flatnonzero(figures["objects"]).tolist()
    columns: dict[str, list[Any]] = {
        "name": [names.words[code] for code in used],
        "version": [definitions.versions.get(names.words[code]) for code in used],
    }
    return [Nodes("Gem", columns | {name: values[used].tolist() for name, values in figures.items()})]


def _instances(tables: HeapTables, *class_names: str) -> Array:
    is_wanted = np.array([name in class_names for name in tables.catalog.class_names])
    return np.flatnonzero(is_wanted[tables.class_name])


@kernel
def _inherit(
    order: Array, owner: Array, offsets: Array, targets: Array, via: Array, gem: Array, is_code: Array
) -> None:
    """Fill in `gem`, and extend `is_code` to the literals that code owns.

    Where only Ruby, a global or a thread holds an object, its class decides: a `Puma::Server` counts for puma.
    """
    for row in order:
        above = owner[row]
        if gem[row] >= 0:
            continue
        gem[row] = gem[above] if above >= 0 else _RUBY
        is_code[row] |= above >= 0 and is_code[above]
        if gem[row] < _HOLDERS:
            for edge in range(offsets[row], offsets[row + 1]):
                if via[edge] == Via.CLASS and gem[targets[edge]] >= _HOLDERS:
                    gem[row] = gem[targets[edge]]
