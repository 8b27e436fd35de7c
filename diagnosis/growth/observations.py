"""What the graph knows of a series of dumps. Every list has one figure for each dump, oldest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from heapgraph.diagnosis.trend import differences as differences
from heapgraph.diagnosis.trend import latest_span


@dataclass(frozen=True)
class DumpFigures:
    name: str
    used_bytes: int
    allocated_objects: int | None  # since the process began; only the agent records it
    threshold_bytes: int = 0  # smaller owner paths are not in its outline
    objects: int | None = None  # reachable
    time: float | None = None  # in seconds since 1970; only the agent records it
    is_partial: bool = False
    has_lost_records: bool = False


@dataclass(frozen=True)
class PathSite:
    site: str
    gem: str
    objects: int
    new_objects: int


@dataclass(frozen=True)
class PathHistory:
    """One owner path of the last dump: a row of the query `path-changes`."""

    key: str
    path: str
    class_name: str
    origin: str
    start: str
    counts: list[int]
    own_bytes: list[int]  # in use
    used_bytes: list[int]  # with all that the objects own
    bytes: list[int]  # the same, with spare capacity
    widest: list[int]
    largest: list[int]
    examples: list[str | None]  # an address, if the dump's outline has the path
    addresses: list[str]
    samples: list[str]
    sites: list[PathSite]
    shared_with: dict[str, int]  # how many references other paths have to its objects
    owner_key: str | None
    owner_path: str
    owner_counts: list[int]
    owner_addresses: list[str]
    unrecorded: list[int]  # the dumps in which it was too small to be listed; its figures there are 0

    @property
    def new_objects(self) -> int:
        """With one dump, all of them."""
        return gain(self.counts)

    @property
    def new_bytes(self) -> int:
        return gain(self.used_bytes)


@dataclass(frozen=True)
class HolderSnapshot:
    """Like holders of one path in one dump: a row of the query `path-holders`."""

    key: str
    dump: int
    role: str
    kind: str
    class_name: str
    path: str
    own_key: str
    site: str | None
    holders: int
    addresses: list[str]  # empty for the VM
    counts: list[int]
    lengths: list[int]


@dataclass(frozen=True)
class Observations:
    dumps: list[DumpFigures]
    paths: list[PathHistory]  # those that changed
    holdings: list[HolderSnapshot]
    class_counts: dict[str, list[int]]

    @property
    def span(self) -> int:
        """How many intervals count as the latest."""
        return latest_span(len(self.dumps))

    @property
    def work(self) -> list[int] | None:
        """The objects that the process had allocated by each dump."""
        known = [dump.allocated_objects for dump in self.dumps if dump.allocated_objects is not None]
        return known if known and len(known) == len(self.dumps) else None

    @property
    def times(self) -> list[float] | None:
        known = [dump.time for dump in self.dumps if dump.time is not None]
        return known if known and len(known) == len(self.dumps) else None

    @property
    def recent(self) -> int:
        """The dump with which the latest intervals begin; -1 with one dump."""
        return len(self.dumps) - 1 - self.span

    def holdings_of(self, key: str, role: str) -> list[HolderSnapshot]:
        return self._holdings.get((key, role), [])

    def ancestors(self, path: PathHistory) -> Iterator[PathHistory]:
        """Nearest first, as far as they changed."""
        while above := self._by_key.get(path.owner_key or ""):
            yield (path := above)

    def children(self, path: PathHistory) -> list[PathHistory]:
        return self._children.get(path.key, [])

    @cached_property
    def _by_key(self) -> dict[str, PathHistory]:
        return {path.key: path for path in self.paths}

    @cached_property
    def _children(self) -> dict[str, list[PathHistory]]:
        ordered = sorted(self.paths, key=lambda path: path.owner_key or "")
        return {key: list(paths) for key, paths in groupby(ordered, lambda path: path.owner_key or "")}

    @cached_property
    def _holdings(self) -> dict[tuple[str, str], list[HolderSnapshot]]:
        ordered = sorted(self.holdings, key=lambda each: (each.key, each.role))
        return {key: list(rows) for key, rows in groupby(ordered, lambda each: (each.key, each.role))}


def gain(series: list[int], since: int = 0) -> int:
    """From that dump to the last. A single dump has gained all that it has."""
    return series[-1] - (series[since] if len(series) > 1 else 0)
