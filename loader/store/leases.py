"""Who may write under a dump's name. A lease outlives a killed writer, so the next writer can clean up."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heapgraph.common.errors import DatabaseError, HeapgraphError
from heapgraph.common.rows import Rows
from heapgraph.database.connection import Database
from heapgraph.database.failures import ConflictError
from heapgraph.database.schema import MARKER, Level, labels_of
from heapgraph.loader.store.catalog import StoreCatalog
from heapgraph.loader.store.dump_files import Properties
from heapgraph.loader.store.pending import PendingDumps
from heapgraph.loader.store.table_cache import TableCache

_HEARTBEAT_SECONDS = 20
_SILENT_SECONDS = 180  # after which a writer on another machine counts as dead
_DELETE_BATCH = 10_000
# Setting a property locks the node, so the test that follows sees the latest writer.
_LOCKED = "MATCH (n:HeapgraphName {name: $dump}) SET n.name = n.name WITH n "


class Lease:
    """The right to write one dump. Every write checks it, so a writer whose lease was taken over does no harm."""

    def __init__(self, database: Database, dump: str, writer: str) -> None:
        self.database, self.dump, self.writer = database, dump, writer

    def write(self, cypher: str, **parameters: Any) -> Rows:
        """`cypher` must return one row, by aggregating."""
        # These find their nodes by id or by a dump's name, so a store that grows is no reason to plan them again.
        rows = self.database.write(
            "CYPHER replan=skip MATCH (:HeapgraphName {name: $dump, writer: $writer}) "
            f"CALL () {{ {cypher} }} RETURN *",
            {"dump": self.dump, "writer": self.writer, **parameters},
        )
        if not rows:
            raise DatabaseError(
                f"Another heapgraph took over the dump {self.dump} after this one fell silent.",
                "Run the command again.",
            )
        return rows

    def publish(self, properties: Properties) -> None:
        """Make the dump visible, by writing its `Dump` node."""
        self.write(
            f"CREATE (d:Dump:{MARKER}) SET d = $properties RETURN count(*) AS dumps", properties=properties
        )

    def delete(self, level: Level) -> None:
        batches = []
        for label in labels_of(level):
            indexed = "WHERE n.address IS NOT NULL" if label == "Object" else ""
            cypher = f"MATCH (n:{label}:{MARKER} {{dump: $dump}}) {indexed} RETURN collect(id(n)) AS ids"
            ids = self.database.read(cypher, {"dump": self.dump})[0]["ids"]
            batches += [ids[at : at + _DELETE_BATCH] for at in range(0, len(ids), _DELETE_BATCH)]
        # An id may be reused once its node is gone, so a retried batch checks whose node it is.
        nodes = f"UNWIND $ids AS id MATCH (n) WHERE id(n) = id WITH n WHERE n:{MARKER} AND n.dump = $dump"
        # Relationships first: one object may have millions, too many for one transaction.
        limit = 5 * _DELETE_BATCH
        relationships = f"{nodes} MATCH (n)-[r]->() WITH r LIMIT {limit} DELETE r RETURN count(*) AS deleted"
        for batch in batches:
            while self.write(relationships, ids=batch)[0]["deleted"] == limit:
                pass
        for batch in batches:
            self.write(f"{nodes} DETACH DELETE n RETURN count(*) AS deleted", ids=batch)

    def settle(self) -> None:
        """Delete the levels that the `Dump` node does not list, then release the lease."""
        found = self.write(f"MATCH (d:Dump:{MARKER} {{name: $dump}}) RETURN collect(d.levels) AS levels")
        levels = [level for each in found[0]["levels"] for level in each]
        for level in ("objects", "outline"):
            if level not in levels:
                self.delete(level)
        if levels:
            self.release()
        else:
            self.write(
                "MATCH (n:HeapgraphName) WHERE $dump IN [n.name, n.alias_of] "
                "DETACH DELETE n RETURN count(*) AS names"
            )

    def release(self) -> None:
        self.write(
            "MATCH (n:HeapgraphName {name: $dump}) REMOVE n.writer, n.heartbeat RETURN count(*) AS names"
        )

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        stop = threading.Event()

        def beat() -> None:
            while not stop.wait(_HEARTBEAT_SECONDS):
                with suppress(HeapgraphError):  # the writer's own next query reports it
                    self.write(
                        "MATCH (n:HeapgraphName {name: $dump}) SET n.heartbeat = timestamp() RETURN 1 AS beat"
                    )

        # A lease on the managed server is watched through its lock file.
        if not self.database.server:
            threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            stop.set()


class Leases:
    def __init__(self, database: Database, cache: TableCache, catalog: StoreCatalog, workspace: Path) -> None:
        self._database, self._cache, self._catalog = database, cache, catalog
        self._writer = cache.writer(workspace)

    def create(self, name: str, digest: str) -> Lease | None:
        """None if the name or the content is taken."""
        try:
            self._database.write(
                f"CREATE (:HeapgraphName:{MARKER} "
                "{name: $name, digest: $digest, writer: $writer, heartbeat: timestamp()})",
                {"name": name, "digest": digest, "writer": self._writer},
            )
        except ConflictError:
            return None
        return Lease(self._database, name, self._writer)

    def wait_for(self, name: str) -> Lease | None:
        """Lease an existing dump once nobody else is writing it. None if it is gone by then."""
        while self._database.read("MATCH (n:HeapgraphName {name: $name}) RETURN n.name", {"name": name}):
            if lease := self._take(name, None):
                return lease
            self.pause()
        return None

    def pause(self) -> None:
        """Give another writer time, or clean up after it if it has died."""
        time.sleep(0.3)
        self.clean_up()

    def clean_up(self) -> None:
        for row in self._database.read(
            "MATCH (n:HeapgraphName) WHERE n.writer IS NOT NULL "
            "RETURN n.name AS name, n.writer AS writer, timestamp() - n.heartbeat AS silent"
        ):
            is_alive = self._cache.is_alive(row["writer"])
            if is_alive is None:
                is_alive = row["silent"] < _SILENT_SECONDS * 1000
            if not is_alive and (lease := self._take(row["name"], row["writer"])):
                with lease.kept_alive():
                    lease.settle()
        self.sweep_tables()

    def sweep_tables(self) -> None:
        """Delete the tables of dumps that are gone, whoever dropped them."""
        if self._catalog.awaits_restoring:
            return
        # Listed first: a load leases its name before it moves its tables here.
        folders = self._cache.all_tables(self._catalog.store)
        pending = [dump.digest for dump in PendingDumps(self._cache).all()]
        wanted = {*pending, *self._catalog.digests_by_name().values()}
        for folder in folders:
            if folder.name not in wanted:
                shutil.rmtree(folder, ignore_errors=True)

    def _take(self, name: str, previous: str | None) -> Lease | None:
        taken = self._database.write(
            _LOCKED + "WHERE coalesce(n.writer, '') = $previous "
            "SET n.writer = $writer, n.heartbeat = timestamp() RETURN n.name",
            {"dump": name, "previous": previous or "", "writer": self._writer},
        )
        return Lease(self._database, name, self._writer) if taken else None
