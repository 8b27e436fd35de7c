"""Loads and drops dumps. A dump is visible only once it is whole, whatever interrupts the work."""

import math
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import DumpError
from heapgraph.common.progress import Progress
from heapgraph.common.sidecars import ARCHIVE_SUFFIXES
from heapgraph.common.timeline import Timeline
from heapgraph.database.connection import Database
from heapgraph.database.managed import room
from heapgraph.database.schema import MARKER
from heapgraph.database.store import prepare_store, restart_count_if_empty
from heapgraph.loader.store.claims import Claim, Claims
from heapgraph.loader.store.inventory import Facts, Inventory, Stored, dropped, name_in_use
from heapgraph.loader.store.names import check_name, default_names
from heapgraph.loader.store.record import record_file
from heapgraph.loader.store.request import BOTH_LEVELS, Request
from heapgraph.loader.store.shelf import Shelf, file_stamp
from heapgraph.loader.writers.bulk import BOLT_SECONDS_PER_OBJECT, Rebuild

if TYPE_CHECKING:
    from heapgraph.loader.heap.tables import HeapTables
    from heapgraph.loader.outline.elements import Outline

# Deleting leaves Neo4j's files as large as they were, so a drop gives a rebuild this many times as long.
_WORTH_OF_FREED_SPACE = 4
# Less unused space than this is not worth a restart of the server.
_NEGLIGIBLE_BYTES = 100_000_000
_USUAL_PACKING = 10


class Loader:
    def __init__(self, database: Database, progress: Progress) -> None:
        self._database, self._progress = database, progress
        self._shelf = Shelf()
        self._inventory = Inventory(database, self._shelf)

    def load(self, request: Request) -> tuple[str, bool]:
        """Return the dump's name, or its second name for this request, and whether it is new."""
        if request.name is not None:
            check_name(request.name)
        with _file_errors():
            stamp = file_stamp(request.path) if request.path else None
            digest = self._shelf.known_digest(stamp) if stamp else None
        # Without tables it must be parsed in any case, and that need not wait for the server.
        known = self._loaded(digest, request) if digest and self._shelf.has_tables(digest) else None
        if known and self._inventory.folder(known["digest"]).exists():
            name, is_new = known["name"], False
        else:
            with self._job() as (workspace, claims):
                name, is_new = self._load_file(request, stamp, workspace, claims)
        label, is_new_label = name, False
        if not is_new:
            label, is_new_label = self._label(known or self._inventory.dump(name), request)
            if request.tags:
                self._inventory.add_tags(name, request.tags)
        # A store that an older heapgraph wrote has no record yet.
        if is_new or is_new_label or request.tags or not record_file().exists():
            self._keep_record()
        self._shelf.remember_last(self._inventory.store, label)
        return label, is_new

    def _label(self, known: Facts, request: Request) -> tuple[str, bool]:
        """A copy gets the name that it would have got as a new dump. Return it, and whether it may be new."""
        if request.name is not None and request.name != known["name"]:
            self._inventory.add_alias(known["name"], request.name)
            return request.name, True
        if request.name is not None or request.source == known["source"]:
            return known["name"], False
        return self._inventory.first_alias(known["name"], default_names(request.path))

    def add_objects(self, name: str, tables: "HeapTables") -> None:
        if self._inventory.dump(name)["levels"] == BOTH_LEVELS:
            return
        with self._job() as (workspace, claims), _holding(claims.wait_for(name), name) as claim:
            facts = self._inventory.dump(name)
            whole = Stored(facts | {"levels": BOTH_LEVELS}, tables.folder)
            if facts["levels"] != BOTH_LEVELS and not self._import(whole, workspace):
                self._database.require_room(whole.store_bytes)
                self._write_objects(claim, tables)
                cypher = (
                    f"MATCH (d:Dump:{MARKER} {{name: $dump}}) SET d.levels = $levels RETURN count(*) AS dumps"
                )
                claim.write(cypher, levels=BOTH_LEVELS)
            claim.release()
        self._keep_record()

    def add_timeline(self, info: DumpInfo, timeline: Timeline) -> DumpInfo:
        """Add it to a loaded dump, in place of any that the dump has."""
        from heapgraph.loader import timelines
        from heapgraph.loader.outline.elements import Outline, save_timeline_nodes
        from heapgraph.loader.writers import bolt

        name = info.name
        changed = {"timeline": timelines.digest_of(timeline), "followed": bool(timeline.tracks)}
        if info.timeline == changed["timeline"]:
            return info
        nodes = timelines.timeline_nodes(timeline, info.redacted)
        dump = f"MATCH (d:Dump:{MARKER} {{name: $dump}})"
        with self._job() as (_, claims), _holding(claims.wait_for(name), name) as claim:
            # The `Dump` node vouches for the new nodes only once they are all there.
            claim.write(f"{dump} REMOVE d.timeline SET d.followed = false RETURN count(*) AS dumps")
            for label in timelines.LABELS:
                claim.write(f"MATCH (n:{label}:{MARKER} {{dump: $dump}}) DELETE n RETURN count(*) AS deleted")
            bolt.write_graph(claim, Outline(nodes, []))
            if (folder := self._inventory.folder(info.digest)).exists():
                save_timeline_nodes(nodes, folder)
            claim.write(f"{dump} SET d += $changed RETURN count(*) AS dumps", changed=changed)
            claim.release()
        self._keep_record()
        return info.replace(**changed)

    def tables(self, digest: str) -> "HeapTables | None":
        """None if this user does not have them."""
        from heapgraph.loader.heap.tables import HeapTables

        folder = self._inventory.folder(digest)
        return HeapTables.open(folder) if folder.exists() else None

    def start_in_background(self) -> threading.Thread:
        """The managed server starts and gets its indexes."""
        database = self._database
        return database.connect_in_background(lambda: database.server and prepare_store(database))

    def drop(self, name: str) -> None:
        with self._job() as (workspace, claims), self._progress.step(f"Dropping {name}"):
            claims.clean_up()
            with _holding(claims.wait_for(name), name) as claim:
                facts = self._inventory.dump(name)
                dump = Stored(facts, self._inventory.folder(facts["digest"]))
                claim.write(
                    f"MATCH (d:Dump:{MARKER} {{name: $dump}}) DETACH DELETE d RETURN count(*) AS dumps"
                )
                self._keep_record()
                rebuild, others = Rebuild(self._database, self._progress), self._inventory.others(name)
                seconds = dump.objects * BOLT_SECONDS_PER_OBJECT * _WORTH_OF_FREED_SPACE
                rebuild.replace(others, workspace, math.inf if self._is_mostly_empty(others) else seconds)
                claim.settle()
            claims.sweep_tables()
            restart_count_if_empty(self._database)

    def stored_bytes(self, name: str) -> int:
        """A dump's tables, and an estimate of its part of Neo4j's files."""
        facts = self._inventory.dump(name)
        dump = Stored(facts, self._inventory.folder(facts["digest"]))
        return sum(file.stat().st_size for file in dump.folder.glob("*")) + dump.store_bytes

    def last_loaded(self) -> str | None:
        return self._shelf.last_loaded(self._inventory.store) if self._inventory.store else None

    def _is_mostly_empty(self, dumps: list[Stored]) -> bool:
        """Whether many drops, each too small to be worth a rebuild, have left most of the store's files unused."""
        server, used = self._database.server, sum(dump.store_bytes for dump in dumps)
        return server is not None and server.graph_bytes() - used > max(used, _NEGLIGIBLE_BYTES)

    def _keep_record(self) -> None:
        # The change itself has succeeded, and the next one writes the whole record again.
        with suppress(OSError):
            self._inventory.keep_record()

    def _load_file(
        self, request: Request, stamp: str | None, workspace: Path, claims: Claims
    ) -> tuple[str, bool]:
        server = self.start_in_background()
        from heapgraph.loader import pipeline

        room.require_room(workspace, _table_bytes(request.path) + room.RESERVE_BYTES)
        (workspace / "tables").mkdir(0o700)
        parsed = pipeline.parse(
            request.path, workspace / "tables", self._progress, request.allow_truncated, request.member
        )
        if stamp:
            self._shelf.remember_digest(stamp, parsed.content_digest)
        key = self._shelf.key if request.redacts else None
        outline, facts = pipeline.outline(parsed, self._progress, key, request.memory)
        digest = request.digest(parsed.content_digest)
        server.join()
        prepare_store(self._database)
        folder = self._inventory.folder(digest)

        self._keep_record()  # before anything is written that could fail
        claims.clean_up()
        while not (known := self._loaded(parsed.content_digest, request)):
            if claim := self._claim(request, digest, claims):
                with _holding(claim, claim.dump):
                    shutil.rmtree(folder, ignore_errors=True)
                    parsed.tables.folder = parsed.tables.folder.rename(folder)
                    hash_key = self._shelf.identity if key else "none"
                    facts |= request.facts() | {"name": claim.dump, "digest": digest, "hash_key": hash_key}
                    self._write(claim, parsed.tables, outline, facts, workspace)
                if key and request.redact is None:
                    self._progress.note(
                        "The server is on another machine, so string values were left out. --no-redact sends them."
                    )
                return claim.dump, True
            claims.pause()
        if known["digest"] == digest and not folder.exists():
            parsed.tables.folder.rename(folder)
        return known["name"], False

    def _write(
        self, claim: Claim, tables: "HeapTables", outline: "Outline", facts: Facts, workspace: Path
    ) -> None:
        from heapgraph.loader.writers import bolt

        dump = Stored({name: value for name, value in facts.items() if value is not None}, tables.folder)
        if not (dump.objects and self._import(dump, workspace)):
            self._database.require_room(dump.store_bytes)
            with self._progress.step(f"Writing the outline of {claim.dump}"):
                bolt.write_graph(claim, outline)
            if dump.objects:
                self._write_objects(claim, tables)
            claim.publish(dump.facts)
        claim.release()

    def _import(self, dump: Stored, workspace: Path) -> bool:
        rebuild = Rebuild(self._database, self._progress)
        dumps = [*self._inventory.others(dump.facts["name"]), dump]
        return rebuild.replace(dumps, workspace, dump.objects * BOLT_SECONDS_PER_OBJECT)

    def _write_objects(self, claim: Claim, tables: "HeapTables") -> None:
        from heapgraph.loader.writers.objects import write_objects

        write_objects(claim, tables, self._progress)

    def _loaded(self, content_digest: str, request: Request) -> Facts | None:
        return next(iter(self._inventory.find("digest", request.acceptable_digests(content_digest))), None)

    def _claim(self, request: Request, digest: str, claims: Claims) -> Claim | None:
        """None if another process has just claimed the content or the name."""
        taken = self._inventory.digests_by_name()
        if digest in taken.values():
            return None
        if request.name is not None and request.name in taken:
            raise name_in_use(request.name)
        name = request.name or next(name for name in default_names(request.path) if name not in taken)
        return claims.create(name, digest)

    @contextmanager
    def _job(self) -> Iterator[tuple[Path, Claims]]:
        with _file_errors(), self._shelf.workspace() as workspace:
            yield workspace, Claims(self._database, self._shelf, self._inventory, workspace)


def _table_bytes(dump: Path | None) -> int:
    """An estimate: the tables take about 0.7 times the dump's text, and a little more while they are made."""
    if dump is None:
        return 0
    return dump.stat().st_size * (_USUAL_PACKING if dump.suffix in ARCHIVE_SUFFIXES else 1)


@contextmanager
def _holding(claim: Claim | None, name: str) -> Iterator[Claim]:
    """After a failure the claim stays, and the next job removes what was written under it."""
    if not claim:
        raise dropped(name)
    with claim.kept_alive():
        yield claim


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DumpError(
            f"Cannot write heapgraph's files: {error}. Dumps that were loaded before are whole.",
            "Free some space, for example with `heapgraph drop`, or set HEAPGRAPH_HOME to another folder.",
        ) from None
