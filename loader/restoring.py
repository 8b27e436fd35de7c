"""Fills the empty store that replaces one which would not open, from the kept tables."""

from contextlib import closing
from pathlib import Path

from heapgraph.common.errors import HeapgraphError
from heapgraph.common.locks import locked
from heapgraph.common.progress import Progress
from heapgraph.database.connection import Database
from heapgraph.database.store import adopt_id, prepare_store
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.loading import Loader
from heapgraph.loader.outline.elements import open_outline
from heapgraph.loader.store.catalog import StoreCatalog
from heapgraph.loader.store.dump_files import DumpFiles
from heapgraph.loader.store.leases import Leases
from heapgraph.loader.store.record import StoreRecord, read_record, record_file
from heapgraph.loader.store.table_cache import TableCache
from heapgraph.loader.writers import bolt
from heapgraph.loader.writers.bulk import BOLT_SECONDS_PER_OBJECT, Rebuild


def restore_store(progress: Progress) -> None:
    """If this is interrupted, the next command goes on where it ended."""
    cache = TableCache()
    with (
        locked(record_file().with_name("restore.lock")),
        closing(Database(None, progress)) as database,
        cache.workspace() as workspace,
    ):
        database.connect()
        server = database.server
        if not (server and server.awaits_restoring):
            return
        record = read_record()
        if record is None:
            progress.warn("There is no record of which dumps the store held. Load their files again.")
            server.mark_restored()
            return
        prepare_store(database)
        adopt_id(database, record.store)
        dumps = _restore_outlines(record, database, cache, workspace, progress)
        server.mark_restored()
        _restore_objects(dumps, database, workspace, progress)
        progress.note(f"Rebuilt the store with {len(dumps)} of its {len(record.dumps)} dumps.")


def _restore_outlines(
    record: StoreRecord, database: Database, cache: TableCache, workspace: Path, progress: Progress
) -> list[DumpFiles]:
    catalog = StoreCatalog(database, cache)
    leases = Leases(database, cache, catalog, workspace)
    leases.clean_up()
    restored = {}
    with progress.step("Rebuilding the store", len(record.dumps)) as advance:
        for properties in record.dumps:
            name, folder = properties["name"], catalog.folder(properties["digest"])
            try:
                outline = open_outline(folder)
            except (FileNotFoundError, ValueError):
                progress.warn(
                    f"The tables of {name} are missing or damaged. Load {properties['source']} again."
                )
                continue
            if lease := leases.create(name, properties["digest"]):
                bolt.write_graph(lease, outline)
                lease.publish(properties | {"levels": ["outline"]})
                lease.release()
            restored[name] = DumpFiles(properties, folder)
            advance(1)
    for alias, name in record.aliases:
        if name in restored:
            catalog.add_alias(name, alias)
    return list(restored.values())


def _restore_objects(dumps: list[DumpFiles], database: Database, workspace: Path, progress: Progress) -> None:
    seconds = sum(dump.objects for dump in dumps) * BOLT_SECONDS_PER_OBJECT
    try:
        rebuild = Rebuild(database, progress)
        # An import replaces everything, so it is out of the question if somebody has loaded a dump meanwhile.
        is_all = len(StoreCatalog(database, TableCache()).others("")) == len(dumps)
        if not (is_all and rebuild.replace(dumps, workspace, seconds)):
            for dump in dumps:
                if dump.objects:
                    Loader(database, progress).add_objects(dump.name, HeapTables.open(dump.folder))
    except HeapgraphError as error:
        progress.warn(f"Some dumps get their objects only when a question needs them. {error.message}")
