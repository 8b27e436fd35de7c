"""The rules for "the same object" and for "compacted", which `leaks`, `diff` and `walk` share.

`queries/diff/` spells them out in Cypher, and tests/queries/test_survivors.py holds the two equal.
Nothing here may import numba, whose import alone takes longer than the answer.
"""

from functools import cached_property

import numpy as np

from heapgraph.common.dump_info import DumpInfo
from heapgraph.loader.analysis.structure import Structure
from heapgraph.loader.heap.addresses import AddressIndex
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import CODE, METHOD, HeapTables

GC_RUNS_OF_A_DUMP = 3  # a forked child is at most this far ahead of its parent when it dumps
MIN_MOVED = 10  # this many old objects at new addresses show a compaction
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Snapshot:
    """One dump's objects, by address."""

    def __init__(self, tables: HeapTables, info: DumpInfo) -> None:
        self.tables, self.info, self.structure = tables, info, Structure(tables.folder)
        self.address, self.generation, self.value_hash = tables.address, tables.generation, tables.value_hash
        self.owner, self.visible = self.structure.owner, self.structure.visible

    @cached_property
    def index(self) -> AddressIndex:
        return AddressIndex(self.address)

    def row_at(self, address: str | None) -> int:
        return self.index.row_at(int(address, 16)) if address else -1

    def is_of_class(self, *names: str) -> Array:
        is_wanted = np.array([name in names for name in self.tables.catalog.class_names])
        return is_wanted[self.tables.class_name]

    def strings_of(self, rows: Array) -> tuple[Array, Array]:
        """The strings with a known value that these objects own: the row of each owner, and of each string."""
        owners, strings = self._owned_strings
        is_wanted = np.zeros(len(self.owner), np.bool_)
        is_wanted[rows] = True
        chosen = is_wanted[owners]
        return owners[chosen], strings[chosen]

    @cached_property
    def owns_strings(self) -> Array:
        found = np.zeros(len(self.owner), np.bool_)
        found[self._owned_strings[0]] = True
        return found

    @cached_property
    def _owned_strings(self) -> tuple[Array, Array]:
        strings = np.flatnonzero((self.value_hash != 0) & (self.owner[: len(self.address)] >= 0))
        return self.visible[self.owner[strings]], strings


class Interval:
    """Two dumps of one process."""

    def __init__(self, before: Snapshot, after: Snapshot) -> None:
        self.before, self.after = before, after
        self.trusts_sites = not (before.info.sites_doubtful or after.info.sites_doubtful)
        self.compares_values = before.info.hash_key == after.info.hash_key
        self.newest_before: int | None = before.info.max_generation

    @cached_property
    def is_traced(self) -> bool:
        """Whether tracing ran all through it. If the tracer was restarted, the later dump has no old sites."""
        if not self.trusts_sites or self.newest_before is None:
            return False
        if self.after.info.max_generation is None:
            return False
        first, second = (each.info.min_generation or 0 for each in (self.before, self.after))
        return second <= first or second < self.newest_before - GC_RUNS_OF_A_DUMP

    @property
    def counts_compactions(self) -> bool:
        """Whether both dumps have a sidecar that says how often the heap was compacted."""
        return all(each.info.compact_count is not None for each in (self.before, self.after))

    @cached_property
    def is_compacted(self) -> bool:
        before, after = self.before, self.after
        if self.counts_compactions:
            return bool(before.info.compact_count != after.info.compact_count)
        if self.is_traced or not self.trusts_sites:
            # Up to Ruby 3.3 a moved object loses its generation. It then counts as older than any.
            old = np.flatnonzero(after.generation < max((self.newest_before or 0) - GC_RUNS_OF_A_DUMP, 0))
            return int((self.earlier_rows(old) < 0).sum()) >= MIN_MOVED
        # Without tracing, only methods and code are known to be old.
        code = np.flatnonzero(after.is_of_class(METHOD, CODE))
        added = max(len(code) - int(before.is_of_class(METHOD, CODE).sum()), 0)
        return int((self.earlier_rows(code) < 0).sum()) - added >= MIN_MOVED

    def earlier_rows(self, rows: Array, may_change: bool = False) -> Array:
        """For each object of the later dump, its row in the earlier one, or -1.

        Ruby gives a dead object's slot to a new one. A generation tells the two apart; without one, class
        and contents must do. `may_change` leaves the contents out, for objects that are known to change.
        """
        before, after = self.before, self.after
        found = before.index.rows_at(after.address[rows])
        old, new = before.tables, after.tables
        types = _recoded(old.catalog.types, new.catalog.types)
        is_same = (found >= 0) & (types[old.type[found]] == new.type[rows])
        has_generation = (after.generation[rows] >= 0) & self.trusts_sites
        is_same &= ~has_generation | (before.generation[found] == after.generation[rows])
        if not self.is_traced:
            # The object may be older than the tracer's last start, so a lost site proves nothing.
            doubtful = np.flatnonzero(is_same & ~has_generation)
            is_same[doubtful] = self._are_alike(found[doubtful], rows[doubtful], may_change)
        return np.where(is_same, found, -1)

    def _are_alike(self, earlier: Array, later: Array, may_change: bool) -> Array:
        before, after = self.before, self.after
        classes = _recoded(before.tables.catalog.class_names, after.tables.catalog.class_names)
        is_alike: Array = classes[before.tables.class_name[earlier]] == after.tables.class_name[later]
        if may_change or not self.compares_values:
            return is_alike
        is_alike &= before.value_hash[earlier] == after.value_hash[later]
        # An object may change, but seldom replaces every string that it owns.
        with_strings = is_alike & before.owns_strings[earlier] & after.owns_strings[later]
        owners, marks = _string_marks(after, later[with_strings])
        confirmed = owners[np.isin(marks, _string_marks(before, earlier[with_strings])[1])]
        is_alike &= ~with_strings | np.isin(later, confirmed)
        return is_alike


def _string_marks(snapshot: Snapshot, rows: Array) -> tuple[Array, Array]:
    """For each string that these objects own: its owner, and a hash of both addresses and its value."""
    owners, strings = snapshot.strings_of(rows)
    place = (snapshot.address[owners] * _MIXER + snapshot.address[strings]) * _MIXER
    return owners, place ^ snapshot.value_hash[strings].view(np.uint64)


def _recoded(words: list[str], others: list[str]) -> Array:
    codes = {word: code for code, word in enumerate(others)}
    return np.array([codes.get(word, -1) for word in words], np.int32)
