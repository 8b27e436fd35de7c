"""Any heap as alienist's JSON: an array of classes, each with its instances.

The format has no place for roots, hash keys or constants. An instance's `references` are its referrers,
and they include the holders of that kind too.
"""

import json
import re
from typing import IO, Any

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.tables import MODULE_TYPES, HeapTables, Trait, Via
from heapgraph.loader.heap.values import Values

_CHUNK = 4096  # instances in one write
_FIXNUM = re.compile(
    r"-?[0-9]{1,19}"
)  # an Integer from alienist's JSON may be any text, or the start of a Bignum


def write(tables: HeapTables, output: IO[bytes]) -> None:
    catalog = tables.catalog
    instances = _Instances(tables)
    class_name, address, size = tables.class_name, tables.address, tables.bytes
    order = np.argsort(class_name, kind="stable")
    bounds = np.searchsorted(class_name[order], np.arange(len(catalog.class_names) + 1))
    rows_of = {
        name: order[bounds[code] : bounds[code + 1]]
        for code, name in enumerate(catalog.class_names)
        if bounds[code] < bounds[code + 1]
    }
    classes = [(name, address.item(row), size.item(row)) for name, row in _modules(tables)]
    # The runtime's own objects have no class, so they get a made-up class. Its id is odd, unlike any address.
    classless = sorted(rows_of.keys() - {name for name, _, _ in classes})
    classes += [(name, 2 * number + 3, 0) for number, name in enumerate(classless)]

    for number, (name, class_id, class_size) in enumerate(classes):
        heading = _json({"name": name, "size": class_size, "id": class_id})
        output.write((b",\n" if number else b"[") + heading[:-1] + b',"instances":[')
        rows = rows_of.pop(name, order[:0])
        for first in range(0, len(rows), _CHUNK):
            chunk = _json([instances.describe(row) for row in rows[first : first + _CHUNK].tolist()])
            output.write((b"," if first else b"") + chunk[1:-1])
        output.write(b"]}")
    output.write(b"]\n")


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _modules(tables: HeapTables) -> list[tuple[str, int]]:
    """The name and row of each class and module. If several share a name, the class in use comes first."""
    catalog, traits, name = tables.catalog, tables.traits, tables.name
    is_module = np.array([word in MODULE_TYPES for word in catalog.types])[tables.type]
    rows = np.flatnonzero(is_module & (name >= 0) & (traits & Trait.SINGLETON.value == 0))
    rows = rows[np.argsort(traits[rows] & Trait.CONSTANT.value == 0, kind="stable")]
    return [(catalog.names[name[row]], row) for row in rows.tolist()]


class _Instances:
    def __init__(self, tables: HeapTables) -> None:
        self._catalog = catalog = tables.catalog
        self._values = Values(tables)
        self._address, self._bytes, self._type = tables.address, tables.bytes, tables.type
        self._traits, self._length = tables.traits, tables.length
        self._offsets, self._target = tables.edge_offsets, tables.edge_target
        self._via, self._argument = tables.edge_via, tables.edge_argument
        self._is_variable = [name.startswith("@") and not name.startswith("@@") for name in catalog.names]

        offsets = self._offsets[: catalog.objects + 1]
        counts = self._via[: offsets[-1]] != Via.CLASS
        sources = np.repeat(np.arange(catalog.objects, dtype=np.int32), np.diff(offsets))[counts]
        targets = self._target[: offsets[-1]][counts]
        self._referrers: Array = sources[np.argsort(targets, kind="stable")]
        self._referrer_offsets = np.append(0, np.cumsum(np.bincount(targets, minlength=catalog.objects)))

    def describe(self, row: int) -> dict[str, Any]:
        referrers = self._referrers[self._referrer_offsets[row] : self._referrer_offsets[row + 1]]
        own = self._edges(row)
        # Ruby 4.0 keeps some objects' variables in an object of the VM's.
        stores = (target for _, _, target in own if self._type_of(target) == "IMEMO")
        stored = [
            edge
            for store in stores
            if self._traits.item(store) & Trait.STORAGE
            for edge in self._edges(store)
        ]
        details = {
            "data": self._data(row, own),
            "variables": [
                [self._catalog.names[name], self._address.item(target)]
                for via, name, target in own + stored
                if via == Via.NAME and self._is_variable[name]
            ],
            "references": list(dict.fromkeys(self._address[referrers].tolist())),
        }
        known = {key: value for key, value in details.items() if value is not None and value != []}
        return {"id": self._address.item(row), "size": self._bytes.item(row), **known}

    def _type_of(self, row: int) -> str:
        return self._catalog.types[self._type.item(row)]

    def _edges(self, row: int) -> list[tuple[int, int, int]]:
        edges = slice(self._offsets.item(row), self._offsets.item(row + 1))
        columns = (column[edges].tolist() for column in (self._via, self._argument, self._target))
        return list(zip(*columns, strict=True))

    def _data(self, row: int, edges: list[tuple[int, int, int]]) -> object:
        type_name = self._type_of(row)
        if type_name == "ARRAY":
            return [self._address.item(target) for target in self._elements(row, edges)]
        if (value := self._values[row]) is None:
            return None
        if type_name == "FIXNUM" and _FIXNUM.fullmatch(value):
            return int(value)
        if type_name == "SYMBOL":
            return f":{value}"
        return value if type_name in ("STRING", "FLOAT", "FIXNUM", "BIGNUM") else None

    def _elements(self, row: int, edges: list[tuple[int, int, int]]) -> list[int]:
        if not self._traits.item(row) & Trait.SHARED:
            return self._listed(edges)
        # An array may use only a slice of a shared buffer, and the tables do not record which slice.
        for _, _, target in edges:
            if self._traits.item(target) & Trait.STORAGE or self._type_of(target) == "ARRAY":
                elements = self._listed(self._edges(target))
                if len(elements) == self._length.item(row):
                    return elements
        return []

    def _listed(self, edges: list[tuple[int, int, int]]) -> list[int]:
        if indexed := sorted((index, target) for via, index, target in edges if via == Via.INDEX):
            return [target for _, target in indexed]
        unnamed = (target for via, _, target in edges if via == Via.UNKNOWN)
        return [target for target in unnamed if not self._traits.item(target) & Trait.STORAGE]
