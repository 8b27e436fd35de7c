"""Notices when Ruby's allocation tracer has lost sites, or given objects the sites of others."""

from dataclasses import replace
from typing import Any

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import HeapTables, Trait

# A few instances without a site prove nothing: C code can change an old object's class.
_MIN_UNTRACED = 100
_MIN_UNTRACED_SHARE = 0.05
_SO = "Do not rely on this dump's sites and generations."


def note(tables: HeapTables, class_row: Array, header: dict[str, Any]) -> None:
    """Add a warning if there is cause. `header` is the sidecar's, or empty."""
    catalog = tables.catalog
    doubt = _doubt(tables, class_row, header) if (tables.generation >= 0).any() else None
    if doubt:
        tables.finish(replace(catalog, warnings=[*catalog.warnings, f"{doubt} {_SO}"], sites_doubtful=True))
    elif header.get("tracing_stopped") is True:
        warning = (
            "The agent stopped allocation tracing when a Ractor started, because before Ruby 4.0 the two "
            "together crash or give wrong lines. So this dump has no allocation sites."
        )
        tables.finish(replace(catalog, warnings=[*catalog.warnings, warning]))


def _doubt(tables: HeapTables, class_row: Array, header: dict[str, Any]) -> str | None:
    version = str(header.get("ruby_version", ""))
    # Only from 4.0 do objects keep their variables apart, which tells the version of a plain dump.
    is_before_4 = version < "4" if version else "(instance variables)" not in tables.catalog.class_names
    if is_before_4 and (header.get("ractors") is True or _instances(tables, "Ractor") > 1):
        return "A Ractor has run, after which Ruby before 4.0 gives most new objects another object's line."
    if version < "3.4" and header.get("compactions_while_tracing"):
        return (
            "The heap was compacted (GC.compact, GC.auto_compact or Process.warmup), and up to Ruby 3.3 "
            "every object that moves loses its allocation site."
        )
    if untraced := _untraced_instances_of_traced_classes(tables, class_row):
        return (
            f"{untraced:,} objects have no allocation site, although tracing was on before their class was made. "
            "Tracing was stopped, a Ractor has run, or the heap was compacted on Ruby 3.3 or older."
        )
    return None


def _instances(tables: HeapTables, class_name: str) -> int:
    names = tables.catalog.class_names
    return int(np.count_nonzero(tables.class_name == names.index(class_name))) if class_name in names else 0


def _untraced_instances_of_traced_classes(tables: HeapTables, class_row: Array) -> int:
    is_traced, traits = tables.generation >= 0, tables.traits
    # A singleton class is younger than its object.
    is_proof = np.append(is_traced & (traits & Trait.SINGLETON.value == 0), False)  # row -1 is no class
    expected = is_proof[class_row] & (traits & Trait.INTERNAL.value == 0)
    untraced = int(np.count_nonzero(expected & ~is_traced))
    return untraced if untraced >= max(_MIN_UNTRACED, _MIN_UNTRACED_SHARE * expected.sum()) else 0
