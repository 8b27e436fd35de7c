"""One dump's files, as the lookups read them."""

from functools import cached_property

from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.rows import Row
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.lookups.objects import TableGraph
from heapgraph.loader.outline.elements import Columns, open_outline


class TableSource:
    def __init__(self, tables: HeapTables, info: DumpInfo) -> None:
        self.tables, self.info = tables, info

    @cached_property
    def objects(self) -> TableGraph:
        return TableGraph(self.tables)

    def nodes(self, label: str) -> list[Row]:
        """The properties of the outline's nodes with this label."""
        columns = self._outline[label]
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def has(self, kind: str, value: str) -> bool:
        """Whether there is an object at this `address`, or an instance of this `class`."""
        if kind == "address":
            return bool(len(self.objects.rows_at([value])))
        return value in self._outline["Class"]["name"]

    @cached_property
    def _outline(self) -> dict[str, Columns]:
        return dict(open_outline(self.tables.folder).nodes)
