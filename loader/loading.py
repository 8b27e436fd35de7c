"""Loads and drops dumps. A dump is visible only once it is whole, whatever interrupts the work."""

import math
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import HeapgraphError
from heapgraph.common.progress import Progress
from heapgraph.common.timeline import Timeline
from heapgraph.database.connection import Database
from heapgraph.database.schema import MARKER
from heapgraph.database.store import prepare_store, restart_count_if_empty
from heapgraph.loader.store.catalog import StoreCatalog, dropped, name_in_use
from heapgraph.loader.store.dump_files import DumpFiles, Properties
from heapgraph.loader.store.leases import Lease, Leases
from heapgraph.loader.store.names import check_name, default_names
from heapgraph.loader.store.pending import PENDING, PendingDumps
from heapgraph.loader.store.record import record_file
from heapgraph.loader.store.request import BOTH_LEVELS, Request
from heapgraph.loader.store.table_cache import TableCache, file_errors, file_stamp
from heapgraph.loader.writers.bulk import BOLT_SECONDS_PER_OBJECT, Rebuild

if TYPE_CHECKING:
    from heapgraph.loader.heap.tables import HeapTables
    from heapgraph.loader.outline.elements import Outline

# Deleting leaves Neo4j's files as large as they were, so a drop gives a rebuild this many times as long.
_WORTH_OF_FREED_SPACE = 4
# Less unused space than this is not worth a restart of the server.
_NEGLIGIBLE_BYTES = 100_000_000


class Loader:
    def __init__(self, database: Database, progress: Progress) -> None:
        self._database, self._progress = database, progress
        self._cache = TableCache()
        self._catalog = StoreCatalog(database, self._cache)
        self._pending = PendingDumps(self._cache)
        self.failures: dict[str, HeapgraphError] = {}  # why a pending dump is not in the store, by its name

    def load(self, request: Request) -> tuple[str, bool]:
        """Return the dump's name, or its alias for this request, and whether it is new."""
        if request.name is not None:
            check_name(request.name)
        with file_errors():
            stamp = file_stamp(request.path) if request.path else None
            digest = self._cache.known_digest(stamp) if stamp else None
        # Without tables it must be parsed in any case, and that need not wait for the server.
        known = None
        if digest and self._cache.has_tables(digest):
            self.publish_pending()
            known = self._loaded(digest, request)
        if known and self._catalog.folder(known["digest"]).exists():
            name, is_new = known["name"], False
        else:
            with self._job() as (workspace, leases):
                name, is_new = self._load_file(request, stamp, workspace, leases)
        label, is_new_label = name, False
        if not is_new:
            label, is_new_label = self._label(known or self._catalog.dump(name), request)
            if request.tags:
                self._catalog.add_tags(name, request.tags)
        if is_new or is_new_label or request.tags:
            self.keep_record()
        self._cache.remember_last(self._catalog.store, label)
        return label, is_new

    def publish_pending(self) -> None:
        """Bring the managed store up to date with the files: call it before reading which dumps there are."""
        if not self._database.is_managed:
            return
        with file_errors():
            if any(dump.name not in self.failures for dump in self._pending.all()):
                prepare_store(self._database)
                with self._pending.lock():
                    for dump in self._pending.all():
                        self._try_to_publish(dump)
            if (last := self._cache.last_loaded(PENDING)) and self._catalog.store:
                self._cache.remember_last(self._catalog.store, last)
                self._cache.forget_last(PENDING)
            # The first release kept no record, and a new store has none yet.
            if not record_file().exists():
                self.keep_record()

    def _try_to_publish(self, dump: DumpFiles) -> None:
        """A dump that does not fit on the disk must not keep the others from answering, or from being dropped."""
        from heapgraph.loader.outline.elements import open_outline

        if dump.name in self.failures:
            return
        try:
            outline = open_outline(dump.folder)
        except (FileNotFoundError, ValueError):
            self._progress.warn(f"The tables of {dump.name} are missing or damaged. Load its file again.")
            self._pending.remove(dump)
            return
        try:
            with self._job() as (workspace, leases):
                self._publish(dump, outline, workspace, leases)
        except HeapgraphError as error:
            self.failures[dump.name] = error
            self._progress.warn(f"The dump {dump.name} is not in Neo4j yet. {error.message}")

    def _publish(self, dump: DumpFiles, outline: "Outline", workspace: Path, leases: Leases) -> None:
        folder = self._catalog.folder(dump.digest)
        leases.clean_up()
        self._pending.move_tables(dump, folder)
        while not self._catalog.find("digest", [dump.digest]):
            names = chain([dump.name], default_names(Path(dump.properties["source"])))
            if lease := self._lease(names, dump.digest, leases):
                with _holding(lease, lease.dump):
                    named = DumpFiles(dump.properties | {"name": lease.dump}, folder)
                    self._write(lease, named, outline, workspace)
            else:
                leases.pause()
        self.keep_record()
        self._pending.mark_published(dump)

    def _label(self, known: Properties, request: Request) -> tuple[str, bool]:
        """A copy gets the name that it would have got as a new dump. Return it, and whether it may be new."""
        if request.name is not None and request.name != known["name"]:
            self._catalog.add_alias(known["name"], request.name)
            return request.name, True
        if request.name is not None or request.source == known["source"]:
            return known["name"], False
        return self._catalog.first_alias(known["name"], default_names(request.path))

    def add_objects(self, name: str, tables: "HeapTables") -> None:
        if self._catalog.dump(name)["levels"] == BOTH_LEVELS:
            return
        with self._job() as (workspace, leases), _holding(leases.wait_for(name), name) as lease:
            properties = self._catalog.dump(name)
            whole = DumpFiles(properties | {"levels": BOTH_LEVELS}, tables.folder)
            if properties["levels"] != BOTH_LEVELS and not self._import(whole, workspace):
                self._database.require_space(whole.store_bytes)
                self._write_objects(lease, tables)
                cypher = (
                    f"MATCH (d:Dump:{MARKER} {{name: $dump}}) SET d.levels = $levels RETURN count(*) AS dumps"
                )
                lease.write(cypher, levels=BOTH_LEVELS)
            lease.release()
        self.keep_record()

    def add_timeline(self, info: DumpInfo, timeline: Timeline) -> None:
        """Add it to a loaded dump, in place of any that the dump has."""
        from heapgraph.loader import timelines
        from heapgraph.loader.outline.elements import Outline, save_timeline_nodes
        from heapgraph.loader.writers import bolt

        name = info.name
        changed = timelines.properties_of(timeline)
        nodes = timelines.timeline_nodes(timeline, info.redacted)
        dump = f"MATCH (d:Dump:{MARKER} {{name: $dump}})"
        with self._job() as (_, leases), _holding(leases.wait_for(name), name) as lease:
            # The `Dump` node names the time line only once all its nodes are written.
            lease.write(f"{dump} REMOVE d.timeline SET d.followed = false RETURN count(*) AS dumps")
            for label in timelines.LABELS:
                lease.write(f"MATCH (n:{label}:{MARKER} {{dump: $dump}}) DELETE n RETURN count(*) AS deleted")
            bolt.write_graph(lease, Outline(nodes, []))
            if (folder := self._catalog.folder(info.digest)).exists():
                save_timeline_nodes(nodes, folder)
            lease.write(f"{dump} SET d += $changed RETURN count(*) AS dumps", changed=changed)
            lease.release()
        self.keep_record()

    def tables_folder(self, digest: str) -> Path:
        return self._catalog.folder(digest)

    def aliases(self) -> dict[str, list[str]]:
        return self._catalog.aliases()

    def start_in_background(self) -> threading.Thread:
        """The managed server starts and gets its indexes."""
        database = self._database
        return database.connect_in_background(lambda: database.server and prepare_store(database))

    def drop(self, name: str) -> None:
        with self._job() as (workspace, leases), self._progress.step(f"Dropping {name}"):
            leases.clean_up()
            with _holding(leases.wait_for(name), name) as lease:
                properties = self._catalog.dump(name)
                dump = DumpFiles(properties, self._catalog.folder(properties["digest"]))
                lease.write(
                    f"MATCH (d:Dump:{MARKER} {{name: $dump}}) DETACH DELETE d RETURN count(*) AS dumps"
                )
                self.keep_record()
                rebuild, others = Rebuild(self._database, self._progress), self._catalog.others(name)
                seconds = dump.objects * BOLT_SECONDS_PER_OBJECT * _WORTH_OF_FREED_SPACE
                rebuild.replace(others, workspace, math.inf if self._is_mostly_empty(others) else seconds)
                lease.settle()
            leases.sweep_tables()
            restart_count_if_empty(self._database)

    def stored_bytes(self, name: str) -> int:
        """A dump's tables, and an estimate of its part of Neo4j's files."""
        properties = self._catalog.dump(name)
        dump = DumpFiles(properties, self._catalog.folder(properties["digest"]))
        return sum(file.stat().st_size for file in dump.folder.glob("*")) + dump.store_bytes

    def last_loaded(self) -> str | None:
        return self._cache.last_loaded(self._catalog.store) if self._catalog.store else None

    def _is_mostly_empty(self, dumps: list[DumpFiles]) -> bool:
        """Whether many drops, each too small to be worth a rebuild, have left most of the store's files unused."""
        server, used = self._database.server, sum(dump.store_bytes for dump in dumps)
        return server is not None and server.graph_bytes() - used > max(used, _NEGLIGIBLE_BYTES)

    def keep_record(self) -> None:
        # The change itself has succeeded, and the next change writes the whole record again.
        with suppress(OSError):
            self._catalog.keep_record()

    def _load_file(
        self, request: Request, stamp: str | None, workspace: Path, leases: Leases
    ) -> tuple[str, bool]:
        server = self.start_in_background()
        from heapgraph.loader import pipeline

        prepared = pipeline.prepare(request, stamp, workspace, self._cache, self._progress)
        digest = prepared.properties["digest"]
        server.join()
        prepare_store(self._database)
        self.publish_pending()
        folder = self._catalog.folder(digest)

        self.keep_record()  # before anything is written that could fail
        leases.clean_up()
        while not (known := self._loaded(prepared.content_digest, request)):
            names = default_names(request.path) if request.name is None else [request.name]
            if lease := self._lease(names, digest, leases):
                with _holding(lease, lease.dump):
                    shutil.rmtree(folder, ignore_errors=True)
                    prepared.tables.folder.rename(folder)
                    dump = DumpFiles(prepared.properties | {"name": lease.dump}, folder)
                    self._write(lease, dump, prepared.outline, workspace)
                if request.redacts and request.redact is None:
                    self._progress.note(
                        "The server is on another machine, so string values were left out. --no-redact sends them."
                    )
                return lease.dump, True
            leases.pause()
        if known["digest"] == digest and not folder.exists():
            prepared.tables.folder.rename(folder)
        return known["name"], False

    def _write(self, lease: Lease, dump: DumpFiles, outline: "Outline", workspace: Path) -> None:
        from heapgraph.loader.heap.tables import HeapTables
        from heapgraph.loader.writers import bolt

        if not (dump.objects and self._import(dump, workspace)):
            self._database.require_space(dump.store_bytes)
            with self._progress.step(f"Writing the outline of {lease.dump}"):
                bolt.write_graph(lease, outline)
            if dump.objects:
                self._write_objects(lease, HeapTables.open(dump.folder))
            lease.publish(dump.properties)
        lease.release()

    def _import(self, dump: DumpFiles, workspace: Path) -> bool:
        rebuild = Rebuild(self._database, self._progress)
        dumps = [*self._catalog.others(dump.name), dump]
        return rebuild.replace(dumps, workspace, dump.objects * BOLT_SECONDS_PER_OBJECT)

    def _write_objects(self, lease: Lease, tables: "HeapTables") -> None:
        from heapgraph.loader.writers.objects import write_objects

        write_objects(lease, tables, self._progress)

    def _loaded(self, content_digest: str, request: Request) -> Properties | None:
        return next(iter(self._catalog.find("digest", request.acceptable_digests(content_digest))), None)

    def _lease(self, names: Iterable[str], digest: str, leases: Leases) -> Lease | None:
        """Under the first name that is free. None if another process has just leased the content or that name."""
        taken = self._catalog.digests_by_name()
        if digest in taken.values():
            return None
        for name in names:
            if name not in taken:
                return leases.create(name, digest)
        raise name_in_use(name)

    @contextmanager
    def _job(self) -> Iterator[tuple[Path, Leases]]:
        with file_errors(), self._cache.workspace() as workspace:
            yield workspace, Leases(self._database, self._cache, self._catalog, workspace)


@contextmanager
def _holding(lease: Lease | None, name: str) -> Iterator[Lease]:
    """After a failure the lease stays, and the next job removes what was written under it."""
    if not lease:
        raise dropped(name)
    with lease.kept_alive():
        yield lease
