"""Growth by allocation site, for dumps in which tracing saw only some of the objects.

Objects made before tracing began have no site. When a cache replaces them, their successors seem to be pure
growth at their site. An owner path's net gain has no such fault, so it is shared out among the path's sites.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from operator import itemgetter

from heapgraph.api.stored import StoredDump, query_series
from heapgraph.common.rows import Row

_EVERY_ROW = 10_000_000
_site_and_class: Callable[[Row], Hashable] = itemgetter("site", "class")


def remove_turnover(sites: list[Row], first: StoredDump, last: StoredDump) -> bool:
    """Lower the growth of each site to its part of the net gain, as an estimate. Return whether any changed."""
    before, after = (dump.info.objects - dump.info.traced_objects for dump in (first, last))
    is_restarted = (last.info.min_generation or 0) > (first.info.min_generation or 0)
    if after == before and not is_restarted:  # no object without a site came or went
        return False
    gains, has_changed = _net_gains(first, last), False
    for row in sites:
        if row["growth_objects"] is None:
            continue
        # Rows that differ only in their method draw on the same gain.
        net = min(max(round(gains[_site_and_class(row)]), 0), row["objects"])
        gains[_site_and_class(row)] -= net
        # With a restarted tracer, a fall at a site only means that its objects lost their sites.
        if row["growth_objects"] > net or (is_restarted and row["growth_objects"] != net):
            size = row["bytes"] * net // row["objects"] if net else 0
            row.update(growth_objects=net, growth_bytes=size, estimate=True)
            has_changed = True
    return has_changed


def _net_gains(first: StoredDump, last: StoredDump) -> dict[Hashable, float]:
    """In objects, by site and class."""
    gains: dict[Hashable, float] = defaultdict(float)
    for path in query_series("path-changes", first, last, limit=_EVERY_ROW):
        gained = path["counts"][-1] - path["counts"][0]
        weights = [max(site["new_objects"], 0) for site in path["sites"]]
        if sum(weights) < gained:  # the sites are a sample
            weights = [site["objects"] for site in path["sites"]]
        for site, weight in zip(path["sites"], weights, strict=True):
            gains[site["site"], path["class"]] += gained * weight / max(sum(weights), 1)
    return gains
