"""Finds which gem defines what, without tracing.

Compiled code refers to the path of its file. A module refers to each constant's value and then to the path of
the file that set it, which is what `const_source_location` reads.
"""

from collections import Counter, defaultdict

import numpy as np

from heapgraph.common.origins import REDACTED_GEM, RUBY, UNKNOWN_GEM, gem_of, is_code_file, version_of
from heapgraph.common.redaction import STAND_IN
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.definitions import Definitions, write_definitions
from heapgraph.loader.heap.tables import VALUE_PREFIX, HeapTables, Trait
from heapgraph.loader.heap.values import Values
from heapgraph.loader.readers.cruby.code import RowsOf
from heapgraph.loader.readers.cruby.records import Records
from heapgraph.loader.readers.cruby.references import References

_NONE = -1
_RUBY, _UNKNOWN = 0, 1  # the first codes of gems
_LONGEST_SUFFIX = len(".jbuilder")


def find(tables: HeapTables, records: Records, heap: References, is_a: RowsOf, names: list[str]) -> None:
    """Write the definitions, unless no code in the dump names its file."""
    finder = _Finder(tables, records, heap, is_a)
    if not finder.find_code():
        return
    finder.find_methods()
    finder.find_constants(names)
    rows = np.flatnonzero(finder.gem >= 0)
    write_definitions(tables, Definitions(rows, finder.gem[rows], finder.versions()))


class _Finder:
    def __init__(self, tables: HeapTables, records: Records, heap: References, is_a: RowsOf) -> None:
        self._tables, self._records, self._heap, self._is_a = tables, records, heap, is_a
        self._gems: Vocabulary[str] = Vocabulary()
        self._gems.code(RUBY), self._gems.code(UNKNOWN_GEM)
        self._versions: dict[int, set[str]] = defaultdict(set)
        self._is_string = is_a("STRING")
        self.gem = np.full(records.count, _NONE, np.int32)  # of each object that has a definition
        self._of_path = self.gem.copy()  # of each String that is the path of a file

    def versions(self) -> dict[str, str | None]:
        """A process may have loaded two versions of a gem."""
        words = self._gems.words
        return {name: ", ".join(sorted(self._versions[code])) or None for code, name in enumerate(words)}

    def find_code(self) -> bool:
        code, strings, real_paths = self._strings_of(np.flatnonzero(self._is_a("iseq")))
        self._read_paths(np.concatenate((strings, real_paths)))
        if not self._define(code, self._of_path[strings]):
            return False
        # Code lists its literals first, so its last string is its path, also where that does not read like one.
        is_odd = (np.diff(code, append=-1) != 0) & (self.gem[code] < 0)
        values = Values(self._tables)
        for path, real in set(zip(strings[is_odd].tolist(), real_paths[is_odd].tolist(), strict=True)):
            known = self._of_path[real]
            self._of_path[path] = known if known >= 0 else self._code_of_odd(values[real])
        return self._define(code, self._of_path[strings])

    def find_methods(self) -> None:
        """A method refers to its code, to the Proc of `define_method`, or to the place of its `attr_reader`."""
        methods = np.flatnonzero(self._is_a("ment"))
        attributes, paths, _ = self._strings_of(methods)
        self._read_paths(paths)
        self._define(attributes, self._of_path[paths])
        methods, held = self._heap.of_all(methods)
        self._define(methods, self.gem[held], self._is_a("iseq")[held])

    def find_constants(self, names: list[str]) -> None:
        is_module = self._is_a("CLASS") | self._is_a("MODULE")
        modules, held = self._heap.of_all(np.flatnonzero(is_module))
        # A module's own data may read like a path too, as "index.html.erb" does. The script's is known from its code.
        self._read_paths(self._rooted(held[self._is_string[held]]))
        file = self._of_path[held]
        is_value = (modules[:-1] == modules[1:]) & (file[:-1] < 0) & (file[1:] >= 0)
        is_value &= self._tables.traits[held[:-1]] & Trait.INTERNAL.value == 0
        holders, values, gems = modules[:-1][is_value], held[:-1][is_value], file[1:][is_value]
        self._define(values, gems, ~is_module[values])

        name_code = self._tables.name
        name = {row: names[name_code[row]] for row in np.flatnonzero(is_module & (name_code >= 0)).tolist()}
        # Any other constant that holds a module is an alias.
        declared = {
            value: gem
            for holder, value, gem in zip(holders.tolist(), values.tolist(), gems.tolist(), strict=True)
            if value in name and name.get(holder) == (name[value].rpartition("::")[0] or "Object")
        }
        is_member = self._is_a("ment")[held] | (file >= 0)
        members = self._members(modules[is_member], np.maximum(file, self.gem[held])[is_member])
        is_singleton = self._tables.traits & Trait.SINGLETON.value != 0
        for row, own_name in name.items():
            if not is_singleton[row]:
                singleton = self._heap.class_row.item(row)
                # Before 3.1 nothing marks a singleton class, but it refers to its module.
                has_singleton = singleton >= 0 and (
                    is_singleton[singleton] or row in self._heap.of(singleton)
                )
                own = members[row] + members[singleton] if has_singleton else members[row]
                self.gem[row] = _definer(own_name, declared.get(row, _NONE), own)

    def _members(self, modules: Array, gems: Array) -> dict[int, Counter[int]]:
        """How many methods and constants each gem gave each module."""
        members: dict[int, Counter[int]] = defaultdict(Counter)
        for (module, gem), count in Counter(zip(modules.tolist(), gems.tolist(), strict=True)).items():
            members[module][gem] = count
        return members

    def _strings_of(self, rows: Array) -> tuple[Array, Array, Array]:
        """Sources and targets, twice. For an Array of a path and its real path, those two are the targets."""
        sources, held = self._heap.of_all(rows)
        offsets = self._heap.offsets
        is_pair = self._is_a("ARRAY")[held] & (self._tables.length[held] == 2)
        is_pair &= offsets[held + 1] > offsets[held]
        first, last = held.copy(), held.copy()
        first[is_pair] = self._heap.targets[offsets[held[is_pair]]]
        last[is_pair] = self._heap.targets[offsets[held[is_pair] + 1] - 1]
        is_string = (first >= 0) & self._is_string[first]
        last = np.where((last >= 0) & self._is_string[last], last, first)
        return sources[is_string], first[is_string], last[is_string]

    def _read_paths(self, strings: Array) -> None:
        rows = np.unique(strings)
        rows = self._possible_paths(rows[self._of_path[rows] < 0])
        values, texts = Values(self._tables), self._records.texts.words
        for row, whole in zip(rows.tolist(), self._records.name[rows].tolist(), strict=True):
            text = texts[whole] if whole >= 0 else values[row] or ""
            is_cut_path = whole < 0 and len(text) == VALUE_PREFIX and text.startswith("/")
            if is_code_file(text) or is_cut_path:
                self._of_path[row] = self._code_of(text)

    def _rooted(self, rows: Array) -> Array:
        """Those that start as an absolute path does, or as Ruby's own files."""
        offsets = self._tables.value_offsets
        rows = rows[offsets[rows + 1] > offsets[rows]]
        found: Array = rows[np.isin(self._tables.value_text[offsets[rows]], list(b"/<"))]
        return found

    def _possible_paths(self, rows: Array) -> Array:
        """Those with a suffix, or that start as a path does. Most strings in code are neither, and need no look."""
        offsets, text = self._tables.value_offsets, self._tables.value_text
        rows = rows[offsets[rows + 1] > offsets[rows]]
        starts, ends = offsets[rows], offsets[rows + 1]
        is_possible = np.isin(text[starts], list(b"/<")) | (self._records.name[rows] >= 0)
        for back in range(1, _LONGEST_SUFFIX + 1):
            is_possible |= text[np.maximum(ends - back, starts)] == ord(".")
        found: Array = rows[is_possible]
        return found

    def _code_of_odd(self, path: str | None) -> int:
        """Of a script such as `bin/worker`. Ruby omits text that is not ASCII, and redaction leaves a stand-in."""
        if path is None or path.startswith(STAND_IN):
            return _UNKNOWN
        # `(eval)` and the grammar of a generated parser say nothing, so such code counts with its class.
        return _NONE if path.startswith(("(", "<")) or gem_of(path) == UNKNOWN_GEM else self._code_of(path)

    def _code_of(self, file: str) -> int:
        if (name := gem_of(file)) == REDACTED_GEM:
            return _UNKNOWN
        code = self._gems.code(name)
        if version := version_of(file):
            self._versions[code].add(version)
        return code

    def _define(self, rows: Array, gems: Array, where: Array | bool = True) -> bool:
        """The last gem of a row counts. Return whether there was any."""
        is_known = (gems >= 0) & where
        self.gem[rows[is_known]] = gems[is_known]
        return bool(is_known.any())


def _definer(name: str, declared: int, members: Counter[int]) -> int:
    """The gem of a module, from the file that set its constant and those of its members.

    A member without a file is written in C.
    """
    libraries = members.keys() - {_NONE, _RUBY}
    # A loader sets the constant of a namespace that is only a folder, and puts nothing in it.
    if declared != _NONE and (declared in members or not libraries):
        return declared
    # Ruby's own classes have no file, and stay its own however many methods gems add.
    if name == "Object" or (_NONE in members and name.isidentifier() and declared in (_NONE, _RUBY)):
        return _RUBY
    return max(sorted(libraries), key=members.__getitem__, default=_NONE)
