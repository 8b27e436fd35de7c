"""The managed store's dumps as its files show them, so that a question on the tables needs no server.

A file that is parsed for such a question is *pending*: it has its tables and its name, and the next command
that talks to the server writes its outline there.
"""

from collections.abc import Iterator

from heapgraph.common import folders
from heapgraph.common.progress import Progress
from heapgraph.common.timeline import Timeline
from heapgraph.database.managed.files import ServerFiles
from heapgraph.database.schema import FORMAT_VERSION
from heapgraph.loader.store.dump_files import DumpFiles
from heapgraph.loader.store.names import default_names
from heapgraph.loader.store.pending import PENDING, PendingDumps
from heapgraph.loader.store.record import StoreRecord, read_record
from heapgraph.loader.store.request import Request
from heapgraph.loader.store.table_cache import TableCache, file_errors, file_stamp


class OfflineStore:
    """Every method gives None or False where only the server can tell."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._cache = TableCache()
        self._pending = PendingDumps(self._cache)

    def find(self, name: str) -> DumpFiles | None:
        """By name or alias."""
        with file_errors():
            dumps, aliases = (folders.home().exists() and self._contents()) or ([], {})
            own_name = aliases.get(name, name)
            return next((each for each in dumps if each.name == own_name and each.folder.exists()), None)

    def dumps(self) -> list[DumpFiles] | None:
        with file_errors():
            contents = self._contents()
        return contents and contents[0]

    def has_pending(self) -> bool:
        with file_errors():
            return folders.home().exists() and bool(self._pending.all())

    def last_loaded(self) -> str | None:
        with file_errors():
            record = read_record()
            return self._cache.last_loaded(PENDING) or (
                self._cache.last_loaded(record.store) if record else None
            )

    def load(self, request: Request) -> tuple[DumpFiles, str, bool] | None:
        """Return the dump, its name or alias for this file, and whether it is new."""
        with file_errors():
            # A pipe cannot be read again if it turns out to need the server.
            if not (request.path and (stamp := file_stamp(request.path))) or self._contents() is None:
                return None
            digest = self._cache.known_digest(stamp)
            dump, is_new = self._loaded(request, digest) if digest else None, False
            if not dump:
                dump, is_new = self._parse(request, stamp)
            label = (
                dump.name
                if is_new or request.source == dump.properties["source"]
                else self._alias(dump, request)
            )
            if label is None:
                return None
            self._cache.remember_last(PENDING, label)
            return dump, label, is_new

    def add_timeline(self, digest: str, timeline: Timeline) -> bool:
        """Only a pending dump can take it."""
        from heapgraph.loader import timelines
        from heapgraph.loader.outline.elements import save_timeline_nodes

        with file_errors(), self._pending.lock():
            for dump in self._pending.all():
                if dump.digest == digest:
                    nodes = timelines.timeline_nodes(timeline, dump.properties["redacted"])
                    save_timeline_nodes(nodes, dump.folder)
                    self._pending.save(
                        DumpFiles(dump.properties | timelines.properties_of(timeline), dump.folder)
                    )
                    return True
        return False

    def drop(self, name: str) -> None:
        """Remove a pending dump that the server could not take, as on a full disk."""
        with file_errors(), self._pending.lock():
            for dump in self._pending.all():
                if dump.name == name:
                    self._pending.remove(dump)

    def _parse(self, request: Request, stamp: str) -> tuple[DumpFiles, bool]:
        from heapgraph.loader import pipeline

        with self._cache.workspace() as workspace:
            prepared = pipeline.prepare(request, stamp, workspace, self._cache, self._progress)
            with self._pending.lock():
                if known := self._loaded(request, prepared.content_digest):
                    return known, False
                dumps, aliases = self._contents() or ([], {})
                # A dump whose tables were deleted keeps its name.
                lost = [dump.name for dump in dumps if dump.digest == prepared.properties["digest"]]
                taken = {*(dump.name for dump in dumps), *aliases}
                name = (
                    lost[0]
                    if lost
                    else next(each for each in default_names(request.path) if each not in taken)
                )
                return self._pending.add(
                    prepared.properties | {"name": name}, prepared.tables.folder
                ), not lost

    def _loaded(self, request: Request, content_digest: str) -> DumpFiles | None:
        dumps, _ = self._contents() or ([], {})
        wanted = request.acceptable_digests(content_digest)
        found = (
            dump for digest in wanted for dump in dumps if dump.digest == digest and dump.folder.exists()
        )
        return next(found, None)

    def _alias(self, dump: DumpFiles, request: Request) -> str | None:
        """None if this copy of the dump's file has no name yet."""
        dumps, aliases = self._contents() or ([], {})
        meant = {each.name: each.name for each in dumps} | aliases
        name = next(each for each in default_names(request.path) if meant.get(each, dump.name) == dump.name)
        return name if name in meant else None

    def _contents(self) -> tuple[list[DumpFiles], dict[str, str]] | None:
        """The dumps, and the name that each alias means. None if the record does not describe the store."""
        pending = self._pending.all()  # first, so that a dump which is being published is in either list
        record = read_record()
        if ServerFiles(folders.home()).data.exists() != bool(record) or (
            record and record.format > FORMAT_VERSION
        ):
            return None
        return [*pending, *self._recorded(record)], dict(record.aliases if record else [])

    def _recorded(self, record: StoreRecord | None) -> Iterator[DumpFiles]:
        if record:
            yield from (
                DumpFiles(each, self._cache.tables(record.store, each["digest"])) for each in record.dumps
            )
