"""Names the Java references that Ruby code knows: variables, elements, keys, members and constants.

A label stays on the slot that holds the reference. So every edge in the tables is one that the JVM has.
"""

from collections.abc import Callable

import numpy as np

from heapgraph.common.notation import SUPERCLASS_EDGE, key_name
from heapgraph.loader.heap.columns import Array, Vocabulary
from heapgraph.loader.heap.tables import Hold, Via
from heapgraph.loader.readers.hprof import library
from heapgraph.loader.readers.hprof.heap import BATCH
from heapgraph.loader.readers.hprof.references import CLASS_SLOT
from heapgraph.loader.readers.jruby.modules import Modules
from heapgraph.loader.readers.jruby.runtime import Runtime, Words, number_distinct

CUT = 255  # in place of a Hold: the slot holds nothing
ON_THE_STACK = "(stack)"
_MAX_INDEX = np.iinfo(np.int32).max
_MAX_STRUCT_ANCESTORS = 100
_LITERAL_KEYS = {"NilClass": "[nil]", "TrueClass": "[true]", "FalseClass": "[false]"}

Spelling = Callable[[str], tuple[str, Hold]]


class Labels:
    """The `via`, `argument` and `hold` of each slot. The argument of `Via.KEY` is a Java row."""

    def __init__(self, runtime: Runtime, modules: Modules, names: Vocabulary[str]) -> None:
        self._runtime, self._references, self._heap = runtime, runtime.references, runtime.heap
        self._names = names
        slots = len(self._references.targets)
        self.via, self.hold = np.zeros(slots, np.uint8), np.zeros(slots, np.uint8)
        self.argument = np.zeros(slots, np.int32)

        for first in range(0, len(runtime.objects), BATCH):
            self._objects(runtime.objects[first : first + BATCH])
        self._arrays()
        self._hashes(modules)
        self._structs()
        self._namespaces(modules.rows)
        self._name_field(modules.rows, "superClass", SUPERCLASS_EDGE, Hold.CODE)
        self._closures()
        self._threads()
        self.hold[self._references.weak_slots()] = CUT

    def _set(self, slots: Array, via: Via, argument: Array | int, hold: Array | Hold = Hold.DATA) -> None:
        self.via[slots], self.argument[slots], self.hold[slots] = via, argument, hold

    def name_temporaries(self, held_by_stacks: Array) -> None:
        """The interpreter keeps a method's uncaptured locals in an array, without their names."""
        is_plain_array = self._heap.shapes.named("java.lang.Object[]")[self._heap.shape[held_by_stacks]]
        _, slots = self._references.element_slots(np.unique(held_by_stacks[is_plain_array]))
        self._set(slots[self.via[slots] == Via.UNKNOWN], Via.NAME, self._names.code(ON_THE_STACK), Hold.VM)

    def _name_field(self, rows: Array, field: str, name: str, hold: Hold = Hold.DATA) -> None:
        self._set(self._references.slots(rows, field), Via.NAME, self._names.code(name), hold)

    def _name_slots(self, slots: Array, words: Words, spell: Spelling) -> None:
        spelled = [spell(word) for word in words.words]
        known = np.array([bool(word) for word in words.words], np.bool_)[words.codes]
        name = np.array([self._names.code(name) for name, _ in spelled], np.int32)[words.codes[known]]
        hold = np.array([hold for _, hold in spelled], np.uint8)[words.codes[known]]
        self._set(slots[known], Via.NAME, name, hold)

    def _variables(self, rows: Array, names: Array, table: str, spell: Spelling) -> None:
        """Variable n lies in the field `var<n>` if there is one, and also or else at n in a table."""
        references = self._references
        tables = references.follow(rows, table)
        which, slots = references.element_slots(tables)
        found = [(slots, references.element(names[which], slots - references.offsets[tables[which]]))]
        while (has := (slots := references.slots(rows, f"var{len(found) - 1}")) >= 0).any():
            rows, names = rows[has], names[has]
            found.append((slots[has], references.element(names, len(found) - 1)))
        slots, strings = map(np.concatenate, zip(*found, strict=True))
        self._name_slots(slots, self._runtime.words(strings), spell)

    def _objects(self, rows: Array) -> None:
        references = self._references
        self._set(references.slots(rows, "metaClass"), Via.CLASS, 0, Hold.CODE)
        self.hold[references.slots(rows, CLASS_SLOT)] = CUT  # its Ruby class holds its Java class too
        names = references.follow(rows, "metaClass.realClass.variableTableManager.variableNames")
        self._variables(rows, names, "varTable", _spell_instance_variable)

    def _arrays(self) -> None:
        references = self._references
        rows = self._runtime.all("RubyArray")
        storage = references.follow(rows, "values")
        for field, index in ("value", 0), ("car", 0), ("cdr", 1):
            self._set(references.slots(rows[storage < 0], field), Via.INDEX, index)
        rows, storage = rows[storage >= 0], storage[storage >= 0]
        begin, length = self._heap.number(rows, "begin"), self._heap.number(rows, "realLength")
        # Arrays can share their storage. Its slots have an index only if all those arrays begin at the same slot.
        codes, storage = number_distinct(storage)
        first, longest = np.zeros((2, len(storage)), np.int64)
        first[codes] = begin
        np.maximum.at(longest, codes, length)
        longest[codes[first[codes] != begin]] = 0
        longest = np.where(
            first < 0, 0, np.minimum(longest, references.element_counts(storage) - first).clip(0)
        )
        starts = references.offsets[storage] + first
        which, slots = self._heap.spans(starts, longest)
        self._set(slots, Via.INDEX, slots - starts[which])

    def _hashes(self, modules: Modules) -> None:
        runtime = self._runtime
        self._name_field(runtime.all("RubyHash"), "ifNone", "(default)")
        entries = runtime.all("RubyHash$RubyHashEntry")
        self._set(self._references.slots(entries, "key"), Via.IS_KEY, 0)
        keys, slots = runtime.follow(entries, "key"), self._references.slots(entries, "value")
        keys, slots = keys[runtime.is_ruby[keys]], slots[runtime.is_ruby[keys]]

        # A Symbol may come from user input, so record it as a key, which redaction hides.
        is_object = ~runtime.are(keys, "RubyFixnum", "RubyBignum", "RubyFloat", "RubyNil", "RubyBoolean")
        self._set(slots[is_object], Via.KEY, keys[is_object])
        keys, slots = keys[~is_object], slots[~is_object]

        is_integer = runtime.are(keys, "RubyFixnum")
        numbers, number_slots = self._heap.number(keys[is_integer], "value"), slots[is_integer]
        fits = (numbers >= 0) & (numbers <= _MAX_INDEX)
        self._set(number_slots[fits], Via.INDEX, numbers[fits])  # reads the same, and needs no name
        distinct, codes = np.unique(numbers[~fits], return_inverse=True)
        words = Words(codes, [f"[{number}]" for number in distinct.tolist()])
        self._name_slots(number_slots[~fits], words, lambda word: (word, Hold.DATA))

        other = ~is_integer
        codes, classes = number_distinct(runtime.real_classes(keys[other]))
        words = Words(codes, [modules.name(row) for row in classes.tolist()])
        self._name_slots(
            slots[other], words, lambda name: (_LITERAL_KEYS.get(name, f"[#<{name}>]"), Hold.DATA)
        )

    def _name_by_symbol(self, slots: Array, symbols: Array, spell: Spelling) -> None:
        self._name_slots(slots, self._runtime.words(self._runtime.follow(symbols, "symbol")), spell)

    def _structs(self) -> None:
        runtime, references = self._runtime, self._references
        rows = runtime.all("RubyStruct")
        codes, classes = number_distinct(runtime.real_classes(rows))
        members = self._struct_members(classes)[codes]
        values = references.follow(rows, "values")
        which, slots = references.element_slots(values)
        symbols = self._array_element(members[which], slots - references.offsets[values[which]])
        self._name_by_symbol(slots, symbols, lambda member: (f".{member}", Hold.DATA))

    def _struct_members(self, classes: Array) -> Array:
        """The Array of member names, which a Struct class or an ancestor has in a hidden variable."""
        references = self._references
        members = np.full(len(classes), -1, np.int32)
        wanted = self._names.code(_spell_instance_variable("__member__")[0])
        for _ in range(_MAX_STRUCT_ANCESTORS):
            which, slots = references.element_slots(references.follow(classes, "varTable"))
            found = (self.argument[slots] == wanted) & (self.via[slots] == Via.NAME)
            members[which[found]] = references.targets[slots[found]]
            classes = np.where(members < 0, references.follow(classes, "superClass"), -1)
            if (classes < 0).all():
                break
        return members

    def _array_element(self, arrays: Array, indexes: Array) -> Array:
        follow = self._references.follow
        codes, arrays = number_distinct(arrays)
        storage = follow(arrays, "values")[codes]
        stored = self._references.element(storage, self._heap.number(arrays, "begin")[codes] + indexes)
        first = np.maximum(follow(arrays, "value"), follow(arrays, "car"))[codes]
        return np.select(
            [storage >= 0, indexes == 0, indexes == 1], [stored, first, follow(arrays, "cdr")[codes]], -1
        )

    def _namespaces(self, modules: Array) -> None:
        runtime, references = self._runtime, self._references
        variables = library.entries(references, runtime.follow(modules, "classVariables"))
        self._name_slots(variables.value_slot, runtime.words(variables.key), lambda name: (name, Hold.DATA))
        constants = library.entries(references, runtime.follow(modules, "constants"))
        slots = references.slots(references.targets[constants.value_slot], "value")
        self._name_slots(slots, runtime.words(constants.key), lambda name: (f"::{name}", Hold.DATA))
        self._demote_constant_caches(references.targets[slots])

    def _demote_constant_caches(self, values: Array) -> None:
        """Code that has read a constant holds its value too, and would hide the module as its owner."""
        shapes = self._heap.shapes
        is_cache = shapes.descending_from("java.lang.invoke.BoundMethodHandle")
        is_cache |= self._runtime.shapes("runtime.opto.ConstantCache")
        _, slots = self._references.all_slots(self._heap.rows_of(is_cache))
        cached = np.isin(self._references.targets[slots], values[self._runtime.is_ruby[values]])
        self.hold[slots[cached]] = Hold.FALLBACK

    def _closures(self) -> None:
        runtime = self._runtime
        self._name_field(runtime.all("runtime.Binding"), "self", "(self)", Hold.CLOSURE)
        scopes = runtime.all("runtime.DynamicScope")
        names = runtime.follow(scopes, "staticScope.variableNames")
        self._variables(scopes, names, "variableValues", lambda name: (f"(local {name})", Hold.CLOSURE))

    def _threads(self) -> None:
        runtime = self._runtime
        threads = runtime.all("RubyThread")
        _, keys, slots = library.entries(self._references, runtime.follow(threads, "fiberLocalVariables"))
        self._name_by_symbol(slots, keys, lambda key: (key_name(key, True), Hold.VM))
        _, keys, slots = library.entries(self._references, runtime.follow(threads, "threadLocalVariables"))
        self._name_by_symbol(slots, keys, lambda key: (f"(thread variable :{key})", Hold.VM))


def _spell_instance_variable(name: str) -> tuple[str, Hold]:
    """Without `@` it is a member of a Data object or, between underscores, JRuby's own."""
    if name.startswith("@"):
        return name, Hold.DATA
    return f".{name}", Hold.CODE if name.startswith("__") else Hold.DATA
