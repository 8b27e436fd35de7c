"""Builds Arrow arrays, in which a null leaves the property out."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import nanoarrow
import numpy as np
from arro3.core import Array as ArrowArray
from arro3.core import DataType, Field, list_array

from heapgraph.loader.heap.columns import Array

_TYPES = {str: DataType.string(), float: DataType.float64(), int: DataType.int64(), bool: DataType.bool()}


def integers(values: Array, is_present: Array) -> ArrowArray:
    return _from_buffers(nanoarrow.int64(), is_present, values.astype(np.int64))


def flags(values: Array) -> ArrowArray:
    """True or null."""
    return _from_buffers(nanoarrow.bool_(), values, _bits(values))


def strings(offsets: Array, text: Array) -> ArrowArray:
    """Empty strings become null: the bulk importer drops them, so Bolt must too."""
    return _from_buffers(nanoarrow.string(), np.diff(offsets) > 0, offsets.astype(np.int32), text)


def words(values: Sequence[str | None]) -> ArrowArray:
    return ArrowArray(values, DataType.string())


def from_list(values: Sequence[Any]) -> ArrowArray | None:
    """None if no row has a value."""
    kinds = set(map(type, values))
    if list in kinds:
        items = from_list([item for row in values for item in row or ()]) or words([])
        return list_array(
            np.array([0, *accumulate(len(row or ()) for row in values)], np.int32),
            items,
            type=DataType.list(Field("element", items.type)),
            mask=ArrowArray([row is None for row in values], DataType.bool()),
        )
    return next((ArrowArray(values, _TYPES[kind]) for kind in _TYPES if kind in kinds), None)


def _from_buffers(kind: Any, is_present: Array, *buffers: Array) -> ArrowArray:
    return ArrowArray(nanoarrow.c_array_from_buffers(kind, len(is_present), [_bits(is_present), *buffers]))


def _bits(values: Array) -> Array:
    return np.packbits(values, bitorder="little")
