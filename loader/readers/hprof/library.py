"""Reads the JDK's own strings and maps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heapgraph.loader.heap.columns import Array
from heapgraph.loader.readers.hprof.references import JavaReferences

_MAX_TEXT_LENGTH = 2000  # bytes; these are names


class Entries(NamedTuple):
    map: Array  # an index into the maps that were asked for
    key: Array
    value_slot: Array


def texts(references: JavaReferences, strings: Array) -> Iterator[str]:
    """The characters of each `java.lang.String`; empty for anything else."""
    content = references.heap.file.content
    columns = (column.tolist() for column in _characters(references, strings))
    for start, size, is_chars, is_wide in zip(*columns, strict=True):
        # Wide strings are in the byte order of the machine, and the dump does not say which that was.
        encoding = "utf-16-be" if is_chars else "utf-16-le" if is_wide else "latin-1"
        yield content[start : start + min(size, _MAX_TEXT_LENGTH)].decode(encoding, "replace")


def latin1(references: JavaReferences, strings: Array) -> tuple[Array, Array]:
    """The low byte of every character of these strings, and the length of each."""
    starts, sizes, is_chars, is_wide = _characters(references, strings)
    stride = 1 + (is_chars | is_wide)
    lengths = sizes // stride
    which, index = references.heap.spans(np.zeros_like(starts), lengths)
    return references.heap.file.bytes[(starts + is_chars)[which] + index * stride[which]], lengths


def _characters(references: JavaReferences, strings: Array) -> tuple[Array, Array, Array, Array]:
    heap = references.heap
    arrays = references.follow(strings, "value")
    is_chars = heap.shapes.named("char[]")[heap.shape[arrays]]  # up to Java 8
    return *heap.contents(arrays), is_chars, heap.number(strings, "coder") == 1


def entries(references: JavaReferences, maps: Array) -> Entries:
    """The entries of each HashMap, Hashtable or ConcurrentHashMap. A map that comes twice is read once."""
    tables, first = np.unique(references.follow(maps, "table"), return_index=True)
    which, slots = references.element_slots(tables)
    owners, nodes = first[which], references.targets[slots]
    in_tree = references.follow(nodes, "first")
    nodes = np.where(in_tree >= 0, in_tree, nodes)
    seen = np.zeros(references.heap.count + 1, np.bool_)  # a damaged chain can be a circle
    seen[-1] = True
    found_owners, found_nodes = [owners[:0]], [nodes[:0]]
    while (fresh := ~seen[nodes]).any():
        owners, nodes = owners[fresh], nodes[fresh]
        seen[nodes] = True
        found_owners.append(owners)
        found_nodes.append(nodes)
        nodes = references.follow(nodes, "next")
    nodes = np.concatenate(found_nodes)
    value_slots = np.maximum(references.slots(nodes, "val"), references.slots(nodes, "value"))
    return Entries(np.concatenate(found_owners), references.follow(nodes, "key"), value_slots)
