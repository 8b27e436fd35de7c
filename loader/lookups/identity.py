"""Counts and lists the objects that are new in a dump, as `queries/diff/` does."""

from collections.abc import Sequence

import numpy as np

from heapgraph.common.rows import Row
from heapgraph.loader.analysis.identity import Interval, Snapshot
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.lookups.objects import TableGraph


def turnover(dumps: Sequence[Snapshot], values: Row) -> list[Row]:
    before, after = dumps
    interval = Interval(before, after)
    new = int(_is_new(interval, interval.is_compacted).sum())
    surviving = min(len(after.address) - new, len(before.address))
    return [
        {
            "new": len(after.address) - surviving,
            "surviving": surviving,
            "freed": len(before.address) - surviving,
            "traced": interval.is_traced,
            "compacted": interval.is_compacted,
            "estimate": _is_estimate(interval, interval.is_compacted),
        }
    ]


def new_objects(dumps: Sequence[Snapshot], values: Row) -> list[Row]:
    interval, compacted = Interval(*dumps), values["compacted"]
    return _listed(interval.after, _is_new(interval, compacted), _is_estimate(interval, compacted), values)


def kept_objects(dumps: Sequence[Snapshot], values: Row) -> list[Row]:
    before, between, after = dumps
    whole, second, compacted = Interval(before, after), Interval(between, after), values["compacted"]
    is_kept = _is_new(whole, compacted) & ~_is_new(second, compacted)
    return _listed(after, is_kept, _is_estimate(whole, compacted) or _is_estimate(second, compacted), values)


def _is_new(interval: Interval, compacted: bool) -> Array:
    after = interval.after
    is_new: Array = interval.earlier_rows(np.arange(len(after.address))) < 0
    if compacted and interval.is_traced:  # an old object at a new address has only moved
        is_new &= after.generation >= (interval.newest_before or 0)
    return is_new


def _is_estimate(interval: Interval, compacted: bool) -> bool:
    is_partial = any(each.info.partial for each in (interval.before, interval.after))
    return compacted or is_partial or not interval.is_traced


def _listed(dump: Snapshot, is_wanted: Array, estimate: bool, values: Row) -> list[Row]:
    objects = TableGraph(dump.tables)
    rows = np.flatnonzero(is_wanted & dump.is_of_class(values["class"]) if values["class"] else is_wanted)
    order = np.lexsort((objects.address_order(rows), -objects.structure.retained_bytes[rows]))
    rows = rows[order[: values["limit"]]]
    return [
        {name: node[name] for name in ("address", "class", "type", "bytes", "retained_bytes")}
        | {"site": objects.catalog.sites[site].label if site >= 0 else None, "estimate": estimate}
        for node, site in zip(objects.nodes(rows), objects.tables.site[rows].tolist(), strict=True)
    ]
