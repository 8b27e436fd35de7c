"""Any heap as V8's heap snapshot, which Chrome's memory panel and memlab read.

Like V8's, it has only reachable objects. References that heapgraph's dominators leave out are written as
weak, so a reader works out the same retained sizes.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import chain
from typing import IO

import msgspec
import numpy as np

from heapgraph.common.notation import CLASS_EDGE, KEY_EDGE
from heapgraph.loader.analysis.dominators import counting_edges, fallback_levels
from heapgraph.loader.heap.columns import Array
from heapgraph.loader.heap.edges import sources_of
from heapgraph.loader.heap.tables import VALUE_PREFIX, HeapTables, Trait, Via
from heapgraph.loader.heap.values import EdgeNames, Values

_CHUNK = 1 << 16  # nodes, edges or strings in one write
_NODE_FIELDS = ("type", "name", "id", "self_size", "edge_count", "detachedness")
# V8's own lists, in which readers look each type up.
_NODE_TYPES = (
    *("hidden", "array", "string", "object", "code", "closure", "regexp", "number", "native", "synthetic"),
    *("concatenated string", "sliced string", "symbol", "bigint", "object shape"),
)
_EDGE_TYPES = ("context", "element", "property", "internal", "hidden", "shortcut", "weak")
_STRING, _OBJECT, _SYNTHETIC = map(_NODE_TYPES.index, ("string", "object", "synthetic"))
_ELEMENT, _PROPERTY, _INTERNAL, _WEAK = map(_EDGE_TYPES.index, ("element", "property", "internal", "weak"))
_MAX_SIZE = 2**32 - 1  # Chrome keeps a node's fields in 32 bits


class _Word(IntEnum):
    """The first of the snapshot's strings."""

    NOTHING = 0
    GC_ROOTS = 1
    UNNAMED = 2
    KEY = 3
    CLASS = 4
    NO_VALUE = 5


_WORDS = ("", "(GC roots)", "(unnamed)", KEY_EDGE, CLASS_EDGE, "…")


def write(tables: HeapTables, output: IO[bytes], ids: Array) -> None:
    """`ids` are those of `snapshot_ids`."""
    snapshot = _Snapshot(tables, ids)
    meta = {
        "node_fields": _NODE_FIELDS,
        "node_types": [_NODE_TYPES, "string", *["number"] * 4],
        "edge_fields": ["type", "name_or_index", "to_node"],
        "edge_types": [_EDGE_TYPES, "string_or_number", "node"],
        "trace_function_info_fields": ["function_id", "name", "script_name", "script_id", "line", "column"],
        "trace_node_fields": ["id", "function_info_index", "count", "size", "children"],
        "sample_fields": ["timestamp_us", "last_assigned_id"],
        "location_fields": ["object_index", "script_id", "line", "column"],
    }
    counts = {"node_count": snapshot.node_count, "edge_count": snapshot.edge_count, "trace_function_count": 0}
    # Readers parse the file as it streams in, so the keys and the line breaks are where V8 has them.
    output.write(b'{"snapshot":' + msgspec.json.encode({"meta": meta, **counts}))
    _write_array(output, "nodes", (chunk.ravel().tolist() for chunk in snapshot.nodes()))
    _write_array(output, "edges", (chunk.ravel().tolist() for chunk in snapshot.edges()))
    for name in ("trace_function_infos", "trace_tree", "samples", "locations"):
        _write_array(output, name, [])
    _write_array(output, "strings", snapshot.strings())
    output.write(b"}\n")


def _write_array(output: IO[bytes], name: str, chunks: Iterable[list[int] | list[str]]) -> None:
    output.write(f',\n"{name}":['.encode())
    for number, chunk in enumerate(filter(None, chunks)):
        output.write((b"\n," if number else b"") + msgspec.json.encode(chunk)[1:-1])
    output.write(b"]")


def _chunks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))


class _Snapshot:
    """The nodes are the top, `(GC roots)`, the reachable objects, and the roots."""

    def __init__(self, tables: HeapTables, ids: Array) -> None:
        self._tables, self._ids = tables, ids
        catalog = self._catalog = tables.catalog
        offsets, targets, holds = tables.edge_offsets, tables.edge_target, tables.edge_hold
        level = fallback_levels(offsets, targets, holds, catalog.objects)
        self._is_strong, self._is_reachable = counting_edges(offsets, targets, holds, level), level >= 0
        self._rows = np.flatnonzero(self._is_reachable[: catalog.objects]).astype(np.int32)
        self._node_of = np.cumsum(self._is_reachable, dtype=np.int32) + 1
        self._edge_counts = np.zeros(len(level), np.int32)
        is_key = np.zeros(catalog.objects, np.bool_)
        for edges, sources in self._kept_edges():
            np.add.at(self._edge_counts, sources, np.int32(1))
            is_key[tables.edge_argument[edges[tables.edge_via[edges] == Via.KEY]]] = True
        self.node_count = 2 + len(self._rows) + len(catalog.roots)
        self.edge_count = 1 + len(catalog.roots) + int(self._edge_counts.sum())

        traits, rows = tables.traits, self._rows
        self._keys = np.flatnonzero(is_key)
        self._constants = rows[traits[rows] & Trait.CONSTANT.value != 0]
        self._string_class = catalog.class_names.index("String") if "String" in catalog.class_names else -1
        self._texts = rows[
            (tables.class_name[rows] == self._string_class) & (traits[rows] & Trait.HAS_VALUE.value != 0)
        ]
        # Where each part of `strings` starts.
        parts = (_WORDS, catalog.class_names, catalog.names, catalog.roots, self._constants, self._keys)
        (
            self._classes_at,
            self._names_at,
            self._roots_at,
            self._constants_at,
            self._keys_at,
            self._texts_at,
        ) = np.cumsum([*map(len, parts)]).tolist()

    def nodes(self) -> Iterator[Array]:
        tables, catalog = self._tables, self._catalog
        yield np.array(
            [
                [_SYNTHETIC, _Word.NOTHING, 1, 0, 1, 0],
                [_SYNTHETIC, _Word.GC_ROOTS, 3, 0, len(catalog.roots), 0],
            ]
        )
        for rows in _chunks(self._rows):
            class_name = tables.class_name[rows]
            is_string = class_name == self._string_class
            name = np.where(is_string, _Word.NO_VALUE, self._classes_at + class_name)
            for named, start in ((self._constants, self._constants_at), (self._texts, self._texts_at)):
                first, end = np.searchsorted(named, [rows[0], rows[-1] + 1])
                name[np.searchsorted(rows, named[first:end])] = start + np.arange(first, end)
            size = np.minimum(tables.bytes[rows], _MAX_SIZE)
            kind = np.where(is_string, _STRING, _OBJECT)
            yield np.column_stack(
                (kind, name, self._ids[rows], size, self._edge_counts[rows], np.zeros_like(kind))
            )
        yield np.array(
            [
                [_SYNTHETIC, self._roots_at + at, 5 + 2 * at, 0, count, 0]
                for at, count in enumerate(self._edge_counts[catalog.objects :].tolist())
            ]
        )

    def edges(self) -> Iterator[Array]:
        tables, width = self._tables, len(_NODE_FIELDS)
        roots = self._node_of[self._catalog.objects :].tolist()
        yield np.array(
            [[_ELEMENT, 1, width], *([_ELEMENT, at, node * width] for at, node in enumerate(roots, 1))]
        )
        for edges, _ in self._kept_edges():
            via, argument = tables.edge_via[edges], tables.edge_argument[edges]
            is_strong = self._is_strong[edges]
            is_element = (via == Via.INDEX) & is_strong
            kind = np.select(
                [~is_strong, is_element, (via == Via.NAME) | (via == Via.KEY)],
                [_WEAK, _ELEMENT, _PROPERTY],
                _INTERNAL,
            )
            name = np.select(
                [is_element, via == Via.NAME, via == Via.KEY, via == Via.IS_KEY, via == Via.CLASS],
                [
                    argument,
                    self._names_at + argument,
                    self._keys_at + np.searchsorted(self._keys, argument),
                    _Word.KEY.value,
                    _Word.CLASS.value,
                ],
                _Word.UNNAMED.value,
            )
            yield np.column_stack(
                (kind, name, self._node_of[tables.edge_target[edges]].astype(np.int64) * width)
            )

    def strings(self) -> Iterator[list[str]]:
        tables, catalog = self._tables, self._catalog
        yield [*chain(_WORDS, catalog.class_names, catalog.names, (root.label for root in catalog.roots))]
        kinds, names = tables.type[self._constants].tolist(), tables.name[self._constants].tolist()
        yield [
            f"{catalog.types[kind].lower()} {catalog.names[name]}"
            for kind, name in zip(kinds, names, strict=True)
        ]
        edge_names, values = EdgeNames(tables), Values(tables)
        for keys in _chunks(self._keys):
            yield [edge_names.spell(Via.KEY, key) or "" for key in keys.tolist()]
        for rows in _chunks(self._texts):
            texts = [values[row] or "" for row in rows.tolist()]
            yield [
                f"{text}…" if len(text) == VALUE_PREFIX and length > len(text.encode()) else text
                for text, length in zip(texts, tables.length[rows].tolist(), strict=True)
            ]

    def _kept_edges(self) -> Iterator[tuple[Array, Array]]:
        """Those between reachable rows, with their sources, a chunk at a time."""
        offsets, targets = self._tables.edge_offsets, self._tables.edge_target
        for start in range(0, len(targets), _CHUNK):
            edges = np.arange(start, min(start + _CHUNK, len(targets)))
            sources = sources_of(offsets, edges)
            is_kept = self._is_reachable[sources] & self._is_reachable[targets[edges]]
            yield edges[is_kept], sources[is_kept]
