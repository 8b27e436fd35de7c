"""Builds the managed store anew with Neo4j's bulk importer, where that is cheaper than Bolt and loses nothing."""

import shutil
from pathlib import Path
from typing import Any

from heapgraph.common.progress import Progress
from heapgraph.database.connection import Database
from heapgraph.database.managed import disk_space
from heapgraph.database.schema import MARKER
from heapgraph.database.store import is_untouched, store_id
from heapgraph.loader.store.dump_files import DumpFiles

# Measured on two cores; only their ratios matter.
_RESTART_SECONDS = 22
_IMPORT_SECONDS_PER_OBJECT = 22e-6
_IMPORT_SECONDS_PER_OUTLINE = 0.3
BOLT_SECONDS_PER_OBJECT = 110e-6


class Rebuild:
    """Take it before reading which dumps there are: it gives way if the store changes after that."""

    def __init__(self, database: Database, progress: Progress) -> None:
        self._database, self._progress = database, progress
        self._bookkeeping = self._read_bookkeeping() if database.server else []

    def replace(self, dumps: list[DumpFiles], workspace: Path, seconds_over_bolt: float) -> bool:
        """Make `dumps` the whole store. If that is slower or unsafe, change nothing and return False."""
        server = self._database.server
        seconds = _RESTART_SECONDS + sum(
            _IMPORT_SECONDS_PER_OUTLINE + dump.objects * _IMPORT_SECONDS_PER_OBJECT for dump in dumps
        )
        # The importer splits its arguments at commas.
        if not server or seconds >= seconds_over_bolt or "," in str(workspace) or server.has_other_clients():
            return False
        if not all(dump.folder.exists() for dump in dumps) or not self._is_unchanged():
            self._progress.note(
                "The store holds changes that heapgraph did not make. Keeping them takes longer."
            )
            return False
        # The old store stays until the new one is whole, and the importer's input takes about half as much again.
        if not disk_space.has_space(
            server.folder, disk_space.RESERVE_BYTES + sum(dump.store_bytes for dump in dumps) * 3 // 2
        ):
            return False
        folder = workspace / "import"
        folder.mkdir(0o700)
        try:
            replaced = server.replace_store(self._write_files(dumps, folder), self._is_unchanged)
        finally:
            shutil.rmtree(folder)
            self._database.disconnect()
        store_id(self._database)  # builds the indexes
        return replaced is not None

    def _write_files(self, dumps: list[DumpFiles], folder: Path) -> list[str]:
        from heapgraph.loader.heap.tables import HeapTables
        from heapgraph.loader.outline.elements import open_outline
        from heapgraph.loader.writers.object_graph import ObjectGraph
        from heapgraph.loader.writers.parquet import ImportFiles

        files = ImportFiles(folder)
        graphs = {dump.name: ObjectGraph(HeapTables.open(dump.folder)) for dump in dumps if dump.objects}
        with self._progress.step(
            "Preparing the import", sum(graph.size() for graph in graphs.values())
        ) as advance:
            for dump in dumps:
                name = dump.name
                files.add_node("Dump", dump.properties)
                files.add_outline(name, open_outline(dump.folder))
                if name in graphs:
                    files.add_objects(name, graphs[name], advance)
        store, *names = self._bookkeeping
        for properties in names:
            files.add_node("HeapgraphName", properties)
        files.add_node(
            "HeapgraphStore", {"format": store["format"], "id": store["id"], "imported": files.nodes + 1}
        )
        return files.arguments

    def _is_unchanged(self) -> bool:
        return self._read_bookkeeping() == self._bookkeeping and is_untouched(self._database)

    def _read_bookkeeping(self) -> list[dict[str, Any]]:
        cypher = (
            f"MATCH (n:(HeapgraphStore|HeapgraphName)&{MARKER}) RETURN n ORDER BY n:HeapgraphName, n.name"
        )
        return [row["n"] for row in self._database.read(cypher)]
