"""The string values of a heap: reading them, and naming edges by them."""

import re

from heapgraph.common.notation import CLASS_EDGE, KEY_EDGE, key_name
from heapgraph.loader.heap.tables import MODULE_TYPES, TEXT_TYPES, VALUE_PREFIX, HeapTables, Trait, Via

# A long path has lost its end, but the start is enough to tell a gem from the application.
SOURCE_FILE = re.compile(rf"\S+\.rb|<internal:.+|/\S{{{VALUE_PREFIX - 1}}}")
_HAS_VALUE = Trait.HAS_VALUE.value


class Values:
    """Reads single values. It keeps its columns mapped, so use it for one job and let it go."""

    def __init__(self, tables: HeapTables) -> None:
        self._traits = tables.traits
        self._offsets = tables.value_offsets
        self._text = tables.value_text

    def __getitem__(self, row: int) -> str | None:
        """The value's first characters, or None if the dump or redaction left them out."""
        if not self._traits.item(row) & _HAS_VALUE:
            return None
        text = self._text[self._offsets.item(row) : self._offsets.item(row + 1)]
        return text.tobytes().decode(errors="replace")


class EdgeNames:
    def __init__(self, tables: HeapTables) -> None:
        self._catalog, self._type, self._values = tables.catalog, tables.type, Values(tables)
        self._name, self._class_name = tables.name, tables.class_name
        self._via, self._argument = tables.edge_via, tables.edge_argument

    def __getitem__(self, edge: int) -> str | None:
        return self.spell(self._via.item(edge), self._argument.item(edge))

    def spell(self, via: int, argument: int) -> str | None:
        match via:
            case Via.NAME:
                return self._catalog.names[argument]
            case Via.INDEX:
                return f"[{argument}]"
            case Via.KEY:
                return self._key_name(argument)
            case Via.IS_KEY:
                return KEY_EDGE
            case Via.CLASS:
                return CLASS_EDGE
        return None

    def _key_name(self, key: int) -> str:
        """An object has no address here, so that a path reads the same in the next dump."""
        catalog = self._catalog
        type_name = catalog.types[self._type[key]]
        if type_name in TEXT_TYPES:
            return key_name(self._values[key], type_name == "SYMBOL")
        if type_name in MODULE_TYPES and self._name[key] >= 0:
            return f"[{catalog.names[self._name.item(key)]}]"
        return f"[#<{catalog.class_names[self._class_name.item(key)]}>]"
