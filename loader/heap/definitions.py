"""The gem that defines each piece of code, each class and each constant's value, where a dump shows it."""

import json
from typing import NamedTuple

import numpy as np

from heapgraph.common.private_files import write_private
from heapgraph.loader.heap.columns import Array, Column, ColumnFolder
from heapgraph.loader.heap.tables import HeapTables

_GEMS_FILE = "gems.json"


class Definitions(NamedTuple):
    rows: Array
    gem: Array  # for each of `rows`, into `versions`
    versions: dict[str, str | None]  # by the gem's name


class _Columns(ColumnFolder):
    defined_row = Column(np.int32)
    defined_gem = Column(np.int32)


def write_definitions(tables: HeapTables, definitions: Definitions) -> None:
    columns = _Columns(tables.folder)
    columns.defined_row, columns.defined_gem = definitions.rows, definitions.gem
    write_private(tables.folder / _GEMS_FILE, json.dumps(definitions.versions).encode())


def read_definitions(tables: HeapTables) -> Definitions | None:
    if not (file := tables.folder / _GEMS_FILE).exists():
        return None
    columns = _Columns(tables.folder)
    return Definitions(columns.defined_row, columns.defined_gem, json.loads(file.read_bytes()))
