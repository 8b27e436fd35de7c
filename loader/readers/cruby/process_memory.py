"""Completes the agent's figures of the process's memory with those that only a dump shows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import HeapTables, Trait

# The tracer mallocs 64 bytes for each object, and glibc adds a header and rounds up.
_TRACER_RECORD_BYTES = {"jemalloc": 64, None: 80, "glibc": 80}
# Of Ruby's hash tables, whose size is a power of two: an entry, and its two bins.
_TABLE_ENTRY_BYTES = 32
# A page that is fuller than this is no waste: it would be needed wherever its objects lay.
_SPARSE_SHARE = 0.5
_MAX_PINNING = 5


class Slots(NamedTuple):
    """What the records say of each object beyond the common tables."""

    size: Array
    is_tracer: Array
    is_handle: Array  # it reports a second time the size of the code or the internal object that it wraps
    has_stack: Array  # a thread's or fiber's size includes its stack, which is not from malloc


def note(tables: HeapTables, slots: Slots, header: Mapping[str, Any]) -> None:
    """Also takes the tracer's table out of the heap: it is there because of the dump, not the application."""
    sizes = tables.bytes
    if header and slots.is_handle.any():  # the agent leaves such handles behind
        used = tables.used_bytes
        sizes[slots.is_handle] = slots.size[slots.is_handle]
        used[slots.is_handle] = 0
        tables.bytes, tables.used_bytes = sizes, used
    contents = np.maximum(sizes - slots.size, 0)
    facts: dict[str, Any] = {}
    if table := int(contents[slots.is_tracer].sum()):
        facts["tracer_table_bytes"] = table
        sizes[slots.is_tracer] = slots.size[slots.is_tracer]
        tables.bytes = sizes
    figures = MemoryFigures.among(header)
    # With objects missing, what they own would pass for native memory.
    if figures.rss_bytes and not tables.catalog.partial and tables.catalog.roots:
        traced = int(np.count_nonzero(tables.site >= 0))
        slot_bytes, record = int(slots.size.sum(dtype=np.int64)), _TRACER_RECORD_BYTES[figures.allocator]
        empty_slots = max((figures.heap_page_bytes or 0) - slot_bytes, 0) * len(sizes) // slot_bytes
        # Each empty slot may have had a record, unless the agent kept the tracer within a budget.
        budget = header.get("tracer_budget_bytes")
        freed = min(empty_slots * record, budget) if type(budget) is int else empty_slots * record
        facts = replace(
            figures,
            slot_bytes=slot_bytes,
            content_bytes=int(contents.sum(where=~(slots.is_tracer | slots.has_stack))),
            # Ruby 2.7 has no object for the table.
            tracer_table_bytes=table or (_TABLE_ENTRY_BYTES << traced.bit_length() if traced else 0),
            tracer_record_bytes=traced * record,
            tracer_freed_bytes=freed if traced else 0,
        ).known()
        if figures.heap_page_size:
            facts |= _pinning(tables, slots.size, figures.heap_page_size)
    if facts:
        tables.finish(replace(tables.catalog, process=tables.catalog.process | facts))


def _pinning(tables: HeapTables, slot_size: Array, page_size: int) -> dict[str, Any]:
    """Share out the empty part of each sparse page among its objects, and sum by site, or else by class."""
    # Up to Ruby 3.0 a page is a few bytes short of its alignment.
    page = tables.address >> np.uint64((page_size - 1).bit_length())
    page_of = np.cumsum(np.append(False, page[1:] != page[:-1]))  # a dump has each page's objects together
    filled, objects = np.bincount(page_of, slot_size), np.bincount(page_of)
    rows = np.flatnonzero((filled < page_size * _SPARSE_SHARE)[page_of])
    rows = rows[tables.traits[rows] & Trait.BOOKKEEPING.value == 0]
    if not len(rows):
        return {}
    catalog, site = tables.catalog, tables.site[rows]
    labels = [*(each.label for each in catalog.sites), *catalog.class_names]
    codes = np.where(site >= 0, site, len(catalog.sites) + tables.class_name[rows])
    pinned = np.bincount(codes, ((page_size - filled) / objects)[page_of[rows]])
    totals: dict[str, list[int]] = {}
    for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
        total = totals.setdefault(labels[code], [0, 0])  # sites that differ by method share a label
        total[:] = total[0] + int(pinned[code]), total[1] + int(count)
    worst = sorted(totals, key=lambda label: -totals[label][0])[:_MAX_PINNING]
    return {
        "pinning_sites": worst,
        "pinning_bytes": [totals[label][0] for label in worst],
        "pinning_objects": [totals[label][1] for label in worst],
    }
