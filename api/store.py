"""The store as one user's session sees it: its connection, its loader and the rules for answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.api.redaction.guard import RedactionGuard
from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import NotFoundError
from heapgraph.common.progress import Progress
from heapgraph.common.users import whoami
from heapgraph.database.address import Address
from heapgraph.queries import catalog, runner

if TYPE_CHECKING:
    from heapgraph.database.connection import Database
    from heapgraph.loader.loading import Loader

_NAMES_IN_HINT = 8


@dataclass
class Store:
    address: Address | None  # None for the managed server
    progress: Progress
    guard: RedactionGuard
    allow_truncated: bool
    memory: int | None
    timeout: float | None
    partial_dumps: set[str] = field(default_factory=set)  # the cut dumps that questions were asked about

    @cached_property
    def database(self) -> "Database":
        """The connection, once the store's format has been checked."""
        from heapgraph.database.store import store_id

        store_id(self._connection)
        return self._connection

    @cached_property
    def loader(self) -> "Loader":
        from heapgraph.loader.loading import Loader

        return Loader(self._connection, self.progress)

    def start_in_background(self) -> None:
        self.loader.start_in_background()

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
        from heapgraph.loader.store.request import Request

        is_remote = self.address is not None and not self.address.is_loopback
        request = Request(
            file, name, objects, self.guard.choice, is_remote, self.allow_truncated, tags, self.memory, member
        )
        label, is_new = self.loader.load(request)
        info = self.info(label)
        if label != info.name and request.modified_at:  # a series is checked against its own files' times
            info = info.replace(modified_at=request.modified_at)
        return info, label, is_new

    def dumps(self, name: str | None = None) -> list[DumpInfo]:
        """All of them, oldest load first, or the dump that has this name or alias."""
        rows = runner.run(self.database, catalog.find("dumps"), {"name": name}, self.timeout)
        return [DumpInfo.from_node(row["dump"]) for row in rows]

    def info(self, name: str) -> DumpInfo:
        for info in self.dumps(name):
            return info
        raise NotFoundError(f"There is no file or loaded dump named {name}.", self._loaded_hint())

    def last_loaded(self) -> str:
        """The name or alias of the dump that this user loaded last."""
        if (last := self.loader.last_loaded()) and self.dumps(last):
            return last
        dumps = self.dumps()
        mine = [dump for dump in dumps if dump.loaded_by == whoami()]
        if not mine and len(dumps) != 1:
            raise NotFoundError("You have loaded no dump yet, so name one.", self._loaded_hint())
        return (mine or dumps)[-1].name

    def check_all_dumps(self) -> None:
        """For Cypher that names no dump, and so may read any."""
        if self.guard.choice:
            self.guard.check_all(self.dumps())

    @cached_property
    def _connection(self) -> "Database":
        from heapgraph.database.connection import Database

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
