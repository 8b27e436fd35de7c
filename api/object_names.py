"""The one way to name objects: by address, class, constant or global variable, or by a path as it is printed."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from heapgraph.api.heaps import heap_of
from heapgraph.api.store import Store
from heapgraph.api.stored import DumpReference, StoredDump
from heapgraph.common.arguments import is_address
from heapgraph.common.errors import NotFoundError, UsageError
from heapgraph.common.notation import ARROW, of_length
from heapgraph.common.rows import Row
from heapgraph.common.typed_paths import parse_path
from heapgraph.queries.catalog import Query

if TYPE_CHECKING:
    from heapgraph.loader.analysis.whatif.heap import Heap
    from heapgraph.loader.heap.columns import Array

ObjectName = str | int  # an int is an address

_MAX_CHOICES = 5
_CONSTANT = re.compile(r"[\w:]*")
_VARIABLE = re.compile(r"::[A-Z][A-Z\d_]*\b|[$@]\w|\(local ")
_FORMS = "Give an address (0x...), a class, a constant, a global variable, or a path as answers print it."


class Instances(NamedTuple):
    """Every instance of a class."""

    totals: Row  # as `find-class` gives them


class _PathEnds(NamedTuple):
    rows: "Array"
    is_group: bool  # whether the path says that it stands for several objects


class Resolver:
    def __init__(self, dump: StoredDump) -> None:
        self._dump = dump

    @cached_property
    def heap(self) -> "Heap":
        return heap_of(self._dump)

    def one_or_class(self, name: ObjectName) -> str | Instances:
        """An address, unless `name` is a class with instances."""
        found = self._find(name)
        return self._only(name, found.rows) if isinstance(found, _PathEnds) else found

    def one(self, name: ObjectName) -> str:
        """An address. A class stands for its only instance."""
        found = self.one_or_class(name)
        if isinstance(found, str):
            return found
        modules = self._dump.look_up("find-module", name=found.totals["class"])
        itself = f" The class itself is {modules[0]['address']}." if modules else ""
        return self._only(name, self._rows(found), itself)

    def all(self, name: ObjectName) -> list[str]:
        """Addresses. Only a class, and a path with `[*]` or "20 of them", may stand for several."""
        found = self._find(name)
        if isinstance(found, str):
            return [found]
        if isinstance(found, _PathEnds) and not found.is_group:
            return [self._only(name, found.rows)]
        rows = self._rows(found) if isinstance(found, Instances) else found.rows
        return [*map(hex, self.heap.address[rows].tolist())]

    def _find(self, name: ObjectName) -> str | Instances | _PathEnds:
        if isinstance(name, int) or is_address(name.strip()):
            return hex(name if isinstance(name, int) else int(name, 16))
        dump, text = self._dump, name.strip().removeprefix("::")
        if not text or text[0].isdigit():
            raise UsageError(f"{name!r} names no object.", _FORMS)
        similar = dump.look_up("find-class", **{"class": text})
        if exact := [row for row in similar if row["class"] in (name, text)]:
            return Instances(exact[0])
        if modules := dump.look_up("find-module", name=text):
            kind = modules[0]["type"].lower()
            dump.store.progress.note(f"{name} has no instances, so this is about the {kind} itself.")
            return str(modules[0]["address"])
        nested = [row for row in similar if row["class"].endswith(f"::{name}")]
        try:
            return self._follow(text, [row["class"] for row in (nested or similar)[:_MAX_CHOICES]])
        except NotFoundError:
            if len(nested) != 1:
                raise
        dump.store.progress.note(
            f"This is about {nested[0]['class']}, the only class whose name ends in {name}."
        )
        return Instances(nested[0])

    def _follow(self, text: str, similar_classes: list[str]) -> _PathEnds:
        from heapgraph.loader.analysis.whatif.path_search import held_by, search_path

        path, tables = parse_path(text), self._dump.local_tables()
        rows, steps = search_path(self.heap, path, tables)
        if steps == len(path.steps):
            if not len(rows):
                raise UsageError(f"{text} is a GC root, not an object.", "Add the next step of the path.")
            return _PathEnds(rows, path.is_group)
        what = "instance of a class, and no constant, named" if _CONSTANT.fullmatch(text) else "object at"
        message = f"The dump {self._dump.label} has no {what} {text}."
        if similar_classes:
            raise NotFoundError(message, f"Did you mean {', '.join(similar_classes)}?")
        known = ARROW.join(path.steps[:steps])
        if not steps and (owner := re.match(r"([\w:]+)(?:::\w| @)", text)):
            known = owner[1]
            rows = search_path(self.heap, parse_path(known), tables).rows
        if len(rows) and len(held := held_by(self.heap, rows)):
            message += f" {known} holds:{self._choices(held)}"
        if _VARIABLE.search(text):
            raise NotFoundError(
                message, "Only dumps from the agent, or of JRuby, name constants and variables. " + _FORMS
            )
        raise NotFoundError(message, f"{_FORMS} `heapgraph top --by class` lists classes.")

    def _rows(self, found: Instances) -> "Array":
        from heapgraph.loader.analysis.whatif.path_search import instances

        return instances(self.heap, found.totals["class"])

    def _only(self, name: ObjectName, rows: "Array", note: str = "") -> str:
        if len(rows) != 1:
            raise UsageError(
                f"{name} fits {len(rows):,} objects in the dump {self._dump.label}:{self._choices(rows)}",
                f"Give one of these addresses.{note}",
            )
        return hex(self.heap.address[rows[0]])

    def _choices(self, rows: "Array") -> str:
        """A line for each of the largest."""
        heap, lines = self.heap, []
        for row in rows[(-heap.bytes[rows]).argsort(kind="stable")[:_MAX_CHOICES]].tolist():
            label = heap.label(row)
            lines.append(f"{heap.address[row]:#x}  {label}{of_length(max(int(heap.length[row]), 0), label)}")
        if len(rows) > _MAX_CHOICES:
            lines.append(f"and {len(rows) - _MAX_CHOICES:,} more")
        return "".join(f"\n  {text}" for text in lines)


def with_addresses(
    store: Store, query: Query, dumps: Sequence[DumpReference], given: Mapping[str, Any]
) -> tuple[Sequence[DumpReference], Mapping[str, Any]]:
    """A query's arguments, with addresses in place of other names of objects, and the dump that these are of."""
    named = [
        parameter
        for parameter in query.parameters
        if parameter.type in ("address", "addresses") and not parameter.accepts(given.get(parameter.name))
    ]
    slots = [parameter for parameter in query.parameters if parameter.type in ("dump", "dumps")]
    # With several dumps, a name could mean another object in each.
    if not named or [slot.type for slot in slots] != ["dump"] or len(dumps) > 1:
        return dumps, given
    values = dict(given)
    chosen = values.get(slots[0].name)
    dump = StoredDump.find(store, chosen or next(iter(dumps), None))
    resolver = Resolver(dump)
    for parameter in named:
        value = values[parameter.name]
        if parameter.type == "address":
            values[parameter.name] = resolver.one(str(value))
        else:
            names = value if isinstance(value, list | tuple) else [str(value)]
            values[parameter.name] = [address for name in names for address in resolver.all(name)]
    return (dumps, values | {slots[0].name: dump}) if chosen else ([dump], values)
