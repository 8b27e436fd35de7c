"""The store as one user's session sees it: its connection, its loader and the rules for answers.

Until something needs the managed server, dumps are found and loaded in its files alone: see loader/offline.py.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.api.redaction.guard import RedactionGuard
from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import DumpError, NotFoundError
from heapgraph.common.progress import Progress
from heapgraph.common.timeline import Timeline
from heapgraph.common.users import whoami
from heapgraph.database.address import Address
from heapgraph.loader.offline import OfflineStore
from heapgraph.loader.store.dump_files import DumpFiles
from heapgraph.loader.store.request import BOTH_LEVELS, Request
from heapgraph.queries import catalog, runner

if TYPE_CHECKING:
    from heapgraph.database.connection import Database
    from heapgraph.loader.heap.tables import HeapTables
    from heapgraph.loader.loading import Loader

_NAMES_IN_HINT = 8


@dataclass
class Store:
    address: Address | None  # None for the managed server
    progress: Progress
    guard: RedactionGuard
    allow_truncated: bool = False
    memory: int | None = None
    timeout: float | None = None
    partial_dumps: set[str] = field(default_factory=set)  # the cut dumps that questions were asked about
    _uses_server: bool = False
    _offline_folders: dict[str, Path] = field(default_factory=dict)  # the tables, by digest

    @property
    def database(self) -> "Database":
        """The connection, once the store's format has been checked and it has every dump."""
        database = self._checked_connection
        self.loader.publish_pending()
        return database

    @cached_property
    def loader(self) -> "Loader":
        from heapgraph.loader.loading import Loader

        return Loader(self._connection, self.progress)

    def start_in_background(self) -> None:
        self.use_server()
        self.loader.start_in_background()

    def giving_way(self) -> AbstractContextManager[None]:
        """Meanwhile the managed server leaves the processor to other programs."""
        from heapgraph.database.managed import ManagedServer

        return nullcontext() if self.address else ManagedServer(progress=self.progress).giving_way()

    def use_server(self) -> None:
        """From now on, ask the server which dumps there are, and start it while a new file is parsed."""
        self._uses_server = True

    def close(self) -> None:
        if "_connection" in vars(self):
            self._connection.close()

    def load(
        self,
        file: Path | None,
        name: str | None,
        tags: Mapping[str, str],
        objects: bool,
        member: Path | None,
    ) -> tuple[DumpInfo, str, bool]:
        """Return the dump, the name that it has for this file, and whether it is new."""
        is_remote = self.address is not None and not self.address.is_loopback
        request = Request(
            file, name, objects, self.guard.choice, is_remote, self.allow_truncated, tags, self.memory, member
        )
        if self.is_offline and (found := self._offline.load(request)):
            files, label, is_new = found
            info = self._remember(files)
        else:
            label, is_new = self.loader.load(request)
            info = self.info(label)
        if label != info.name and request.modified_at:  # a series is checked against its own files' times
            info = info.replace(modified_at=request.modified_at)
        return info, label, is_new

    def dumps(self, name: str | None = None) -> list[DumpInfo]:
        """All of them, oldest load first, or the dump that has this name or alias."""
        rows = runner.run(self.database, catalog.find("dumps"), {"name": name}, self.timeout)
        # A node that another process is just deleting comes without properties.
        return [DumpInfo.from_node(row["dump"]) for row in rows if row["dump"]]

    def known_dumps(self) -> list[DumpInfo]:
        """All of them, without the server where its files say which there are."""
        found = self._offline.dumps() if self.is_offline else None
        return self.dumps() if found is None else [*map(self._remember, found)]

    def has(self, name: str) -> bool:
        """Whether a dump has this name or alias. A mistyped path is no reason to start the managed server."""
        return bool(self.dumps(name) if self.address else self._offline.find(name))

    def has_pending_dumps(self) -> bool:
        return self._offline.has_pending()

    def info(self, name: str) -> DumpInfo:
        if self.is_offline and (files := self._offline.find(name)):
            return self._remember(files)
        for info in self.dumps(name):
            return info
        if name in self.loader.failures:
            raise self.loader.failures[name]
        raise NotFoundError(f"There is no file or loaded dump named {name}.", self._loaded_hint())

    def last_loaded(self) -> str:
        """The name or alias of the dump that this user loaded last."""
        if self.is_offline and (last := self._offline.last_loaded()) and self._offline.find(last):
            return last
        dumps = self.dumps()
        if (last := self.loader.last_loaded()) and self.dumps(last):
            return last
        mine = [dump for dump in dumps if dump.loaded_by == whoami()]
        if not mine and len(dumps) != 1:
            raise NotFoundError("You have loaded no dump yet, so name one.", self._loaded_hint())
        return (mine or dumps)[-1].name

    def confirm(self, dump: DumpInfo) -> DumpInfo | None:
        """The server's view of a dump that was found without it. None if the server does not have it."""
        for info in self.dumps():
            if info.digest == dump.digest:
                return info
        if dump.name in self.loader.failures:
            raise self.loader.failures[dump.name]
        self.loader.keep_record()  # it was out of date
        return None

    def tables(self, dump: DumpInfo) -> "HeapTables | None":
        """None if somebody else loaded the dump, on a shared server."""
        from heapgraph.loader.heap.tables import HeapTables

        folder = (self.is_offline and self._offline_folders.get(dump.digest)) or self._tables_folder(dump)
        return HeapTables.open(folder) if folder.exists() else None

    def own_tables(self, dump: DumpInfo) -> "HeapTables":
        if tables := self.tables(dump):
            return tables
        flag = "--redact" if dump.redacted else "--no-redact"
        raise DumpError(
            f"This needs the parsed tables of the dump {dump.name}, which {dump.loaded_by} has and you do not.",
            f"Have them run `heapgraph load {dump.source} {flag}`, or run that on a copy of the file.",
        )

    def add_objects(self, dump: DumpInfo) -> DumpInfo:
        if not dump.has_objects:
            self.loader.add_objects(dump.name, self.own_tables(dump))
        return dump.replace(levels=BOTH_LEVELS)

    def add_timeline_offline(self, dump: DumpInfo, timeline: Timeline) -> bool:
        """False if the server must do it."""
        return self.is_offline and self._offline.add_timeline(dump.digest, timeline)

    def drop(self, name: str) -> None:
        self.use_server()
        if not self.dumps(name) and name in self.loader.failures:
            del self.loader.failures[name]
            self._offline.drop(name)
        else:
            self.loader.drop(self.info(name).name)

    def check_all_dumps(self) -> None:
        """For Cypher that names no dump, and so may read any."""
        if self.guard.choice:
            self.guard.check_all(self.dumps())

    @property
    def is_offline(self) -> bool:
        return self.address is None and not self._uses_server

    @cached_property
    def _offline(self) -> OfflineStore:
        return OfflineStore(self.progress)

    def _remember(self, files: DumpFiles) -> DumpInfo:
        self._offline_folders[files.digest] = files.folder
        return DumpInfo.from_node(files.properties)

    def _tables_folder(self, dump: DumpInfo) -> Path:
        self.loader.publish_pending()
        return self.loader.tables_folder(dump.digest)

    @cached_property
    def _checked_connection(self) -> "Database":
        from heapgraph.database.store import store_id

        store_id(self._connection)
        return self._connection

    @cached_property
    def _connection(self) -> "Database":
        from heapgraph.database.connection import Database

        self.use_server()
        return Database(self.address, self.progress, _restore_store)

    def _loaded_hint(self) -> str:
        names = [dump.name for dump in self.dumps()]
        if not names:
            return "Give the path of a dump file."
        more = ", ..." if len(names) > _NAMES_IN_HINT else ""
        return f"Loaded: {', '.join(names[-_NAMES_IN_HINT:])}{more}. `heapgraph dumps` lists them."


def _restore_store(progress: Progress) -> None:
    from heapgraph.loader.restoring import restore_store

    restore_store(progress)
