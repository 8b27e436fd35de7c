"""Dumps that are parsed and named, but not in the managed server yet."""

import shutil
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec

from heapgraph.common.locks import locked
from heapgraph.common.private_files import write_private
from heapgraph.loader.store.dump_files import DumpFiles, Properties
from heapgraph.loader.store.table_cache import TableCache

PENDING = "pending"  # stands where a store's id does, among the folders of tables


class PendingDumps:
    """Each is a folder of tables, and beside it a file with the properties of its `Dump` node."""

    def __init__(self, cache: TableCache) -> None:
        self._cache = cache

    def lock(self) -> AbstractContextManager[int]:
        """Hold it for every change."""
        return locked(self._folder(".lock"))

    def all(self) -> list[DumpFiles]:
        """Oldest first."""
        found = []
        for path in self._folder("").glob("*.json"):
            # Another process may just have published it. A damaged one is parsed again when it is asked for.
            with suppress(FileNotFoundError, msgspec.DecodeError):
                found.append(DumpFiles(msgspec.json.decode(path.read_bytes()), path.with_suffix("")))
        return sorted(found, key=lambda dump: dump.properties["loaded_at"])

    def add(self, properties: Properties, tables: Path) -> DumpFiles:
        dump = DumpFiles(properties, self._folder(properties["digest"]))
        self.remove(dump)
        tables.rename(dump.folder)
        self.save(dump)
        return dump

    def save(self, dump: DumpFiles) -> None:
        write_private(dump.folder.with_suffix(".json"), msgspec.json.encode(dump.properties))

    def move_tables(self, dump: DumpFiles, target: Path) -> None:
        """A link stays behind, since a question in another process may still be opening columns."""
        if not dump.folder.is_symlink():
            shutil.rmtree(target, ignore_errors=True)
            dump.folder.rename(target)
            dump.folder.symlink_to(Path("..", target.parent.name, target.name))

    def remove(self, dump: DumpFiles) -> None:
        """Tables that were moved into the store stay there."""
        dump.folder.with_suffix(".json").unlink(missing_ok=True)
        if dump.folder.is_symlink():
            dump.folder.unlink()
        shutil.rmtree(dump.folder, ignore_errors=True)

    def mark_published(self, dump: DumpFiles) -> None:
        dump.folder.with_suffix(".json").unlink()
        for link in self._folder("").iterdir():
            if link.is_symlink() and not link.exists():  # of a dump that was dropped since
                link.unlink()

    def _folder(self, name: str) -> Path:
        return self._cache.tables(PENDING, name)
