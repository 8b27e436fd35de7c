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
from heapgraph.loader.store.claims import Claims
from heapgraph.loader.store.inventory import Inventory, Stored
from heapgraph.loader.store.record import StoreRecord, read_record, record_file
from heapgraph.loader.store.shelf import Shelf
from heapgraph.loader.writers import bolt
from heapgraph.loader.writers.bulk import BOLT_SECONDS_PER_OBJECT, Rebuild


def restore_store(progress: Progress) -> None:
    """If this is interrupted, the next command goes on where it ended."""
    shelf = Shelf()
    with (
        locked(record_file().with_name("restore.lock")),
        closing(Database(None, progress)) as database,
        shelf.workspace() as workspace,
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
        dumps = _restore_outlines(record, database, shelf, workspace, progress)
        server.mark_restored()
        _restore_objects(dumps, database, workspace, progress)
        progress.note(f"Rebuilt the store with {len(dumps)} of its {len(record.dumps)} dumps.")


def _restore_outlines(
    record: StoreRecord, database: Database, shelf: Shelf, workspace: Path, progress: Progress
) -> list[Stored]:
    inventory = Inventory(database, shelf)
    claims = Claims(database, shelf, inventory, workspace)
    claims.clean_up()
    restored = {}
    with progress.step("Rebuilding the store", len(record.dumps)) as advance:
        for facts in record.dumps:
            name, folder = facts["name"], inventory.folder(facts["digest"])
            try:
                outline = open_outline(folder)
            except (FileNotFoundError, ValueError):
                progress.warn(f"The tables of {name} are missing or damaged. Load {facts['source']} again.")
                continue
            if claim := claims.create(name, facts["digest"]):
                bolt.write_graph(claim, outline)
                claim.publish(facts | {"levels": ["outline"]})
                claim.release()
            restored[name] = Stored(facts, folder)
            advance(1)
    for alias, name in record.aliases:
        if name in restored:
            inventory.add_alias(name, alias)
    return list(restored.values())


def _restore_objects(dumps: list[Stored], database: Database, workspace: Path, progress: Progress) -> None:
    seconds = sum(dump.objects for dump in dumps) * BOLT_SECONDS_PER_OBJECT
    try:
        rebuild = Rebuild(database, progress)
        # An import replaces everything, so it is out of the question if somebody has loaded a dump meanwhile.
        is_all = len(Inventory(database, Shelf()).others("")) == len(dumps)
        if not (is_all and rebuild.replace(dumps, workspace, seconds)):
            for dump in dumps:
                if dump.objects:
                    Loader(database, progress).add_objects(dump.facts["name"], HeapTables.open(dump.folder))
    except HeapgraphError as error:
        progress.warn(f"Some dumps get their objects only when a question needs them. {error.message}")
