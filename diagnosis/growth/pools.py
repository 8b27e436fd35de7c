"""Counts what the members of a pool hold as one series, whether or not each is checked out at a dump.

A connection lies at `Pool → Array → Connection` in one dump and at `Thread → Hash → Connection` in the next.
What it holds then seems to fall on one owner path and to rise on the other, and neither shows its trend.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

from heapgraph.common.notation import ARROW
from heapgraph.diagnosis.growth.observations import Observations, PathHistory

_SUMMED = ("counts", "own_bytes", "used_bytes", "bytes", "owner_counts")
_GENERIC = ("Array", "Hash", "Set", "String", "Proc", "Concurrent::Map")


def with_pools_merged(seen: Observations) -> Observations:
    """Paths between which a holder has moved become one path: the fullest, with the figures of all."""
    alike: dict[tuple[str, ...], list[PathHistory]] = defaultdict(list)
    for path in seen.paths:
        if tail := _from_member(path):
            alike[tail].append(path)
    merged: dict[str, PathHistory] = {}
    for paths in alike.values():
        for group in _linked_groups(seen, paths) if len(paths) > 1 else []:
            merged |= dict.fromkeys((path.key for path in group), _summed(group))
    if not merged:
        return seen
    return replace(
        seen,
        paths=[
            merged.get(path.key, path) for path in seen.paths if merged.get(path.key, path).key == path.key
        ],
        holdings=[
            replace(each, key=merged[each.key].key) if each.key in merged else each for each in seen.holdings
        ],
    )


def _from_member(path: PathHistory) -> tuple[str, ...]:
    """The end of a path, from the nearest owner that has a class of its own: `Connection → Array → Row`."""
    steps = path.path.split(ARROW)
    member = next((at for at in range(len(steps) - 2, 0, -1) if steps[at] not in _GENERIC), None)
    return () if member is None else tuple(steps[member:])


def _linked_groups(seen: Observations, paths: list[PathHistory]) -> list[list[PathHistory]]:
    """The groups of paths that share a holder, which moved from one of the paths to another between dumps."""
    places: dict[tuple[str, str], list[tuple[int, int, str]]] = defaultdict(list)
    for path in paths:
        for role in ("owner", "itself"):
            for each in seen.holdings_of(path.key, role):
                for address, count in zip(each.addresses, each.counts, strict=False):
                    places[role, address].append((each.dump, count, path.key))
    groups = {path.key: [path] for path in paths}
    for history in places.values():
        for (_, had, before), (_, has, after) in combinations(sorted(history), 2):
            # A holder that has less than before may be a new object in the slot of the old.
            if groups[before] is not groups[after] and has >= had:
                joined = groups[before] + groups[after]
                groups |= dict.fromkeys((path.key for path in joined), joined)
    return [group for key, group in groups.items() if len(group) > 1 and group[0].key == key]


def _summed(group: list[PathHistory]) -> PathHistory:
    def by_dump(name: str) -> list[tuple[int, ...]]:
        return list(zip(*(getattr(path, name) for path in group), strict=True))

    fullest = max(group, key=lambda path: (path.used_bytes[-1], path.key))
    figures = {name: [*map(sum, by_dump(name))] for name in _SUMMED}
    figures |= {name: [*map(max, by_dump(name))] for name in ("widest", "largest")}
    return replace(fullest, **figures)  # type: ignore[arg-type]
