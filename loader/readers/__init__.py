"""One module or package per dump format. Adding one with these two functions adds the format:

    def recognises(head: bytes) -> bool
    def read(source: Source, tables: HeapTables) -> None

Every module here is imported for every dump, so it imports its heavy parts inside `read`.
Those without the two functions are shared by several readers.
"""

import codecs
import importlib
import pkgutil
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from heapgraph.common.errors import DumpError
from heapgraph.common.progress import Progress
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.readers.source import Source, open_source

_TAKE_A_DUMP = 'Take one with: File.write("heap.json", ObjectSpace.dump_all(output: :string))'


def read(source: Source, tables: HeapTables) -> None:
    """Fill `tables` with the reader that knows the format."""
    if not (reader := _reader_of(source)):
        raise _unrecognised(source)
    reader.read(source, tables)
    if source.content.ended_early and not tables.catalog.partial:
        warning = source.cut("before the end of its compressed data")
        tables.finish(replace(tables.catalog, partial=True, warnings=[warning, *tables.catalog.warnings]))


def is_dump(path: Path) -> bool:
    """An empty or cut file may have been a dump, so it counts, and is refused when it is read."""
    with open_source(path, Progress()) as source:
        return bool(_reader_of(source)) or source.content.ended_early or not source.head.strip()


def _reader_of(source: Source) -> ModuleType | None:
    modules = (
        importlib.import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    )
    return next(
        (each for each in modules if hasattr(each, "recognises") and each.recognises(source.head)), None
    )


def _unrecognised(source: Source) -> DumpError:
    if source.content.ended_early:
        return DumpError(
            f"{source.name} stops at the start of its compressed data.", "Copy or take the dump again."
        )
    if source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return DumpError(
            f"{source.name} is UTF-16 text, and a heap dump is UTF-8.",
            "Copy the file that Ruby wrote, or convert this one: iconv -f UTF-16 -t UTF-8",
        )
    if not source.head.strip():
        return DumpError(f"{source.name} is empty.", "Close or flush the file after ObjectSpace.dump_all.")
    if source.head.startswith(b"PK\x03\x04") or source.head[257:262] == b"ustar":
        return DumpError(
            f"{source.name} is an archive, and this takes one dump.",
            "`leaks`, `report`, `diff` and `memory` take a .zip or .tar.* as a series, and load the dumps in it.",
        )
    if b'"node_fields"' in source.head:
        return DumpError(
            f"{source.name} is a V8 heap snapshot, not a Ruby dump.", "Open it in Chrome DevTools."
        )
    return DumpError(f"{source.name} is not a Ruby heap dump.", _TAKE_A_DUMP)
