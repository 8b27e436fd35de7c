"""A copy of the managed store's `Dump` nodes and aliases. With the tables, it is enough to build the store anew."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from heapgraph.common import folders
from heapgraph.common.locks import locked
from heapgraph.common.private_files import write_private
from heapgraph.database.schema import FORMAT_VERSION, MARKER
from heapgraph.loader.store.dump_files import Properties

if TYPE_CHECKING:
    from heapgraph.database.connection import Database


class StoreRecord(msgspec.Struct, frozen=True):
    store: str  # its id, which names the folder of its tables
    dumps: list[Properties]
    aliases: list[tuple[str, str]]  # an alias, and the dump's own name
    format: int = 1


def record_file() -> Path:
    return folders.home() / "dumps.json"


def save_record(database: "Database", store: str) -> None:
    # Read under the lock, so that the last process to write has also seen the latest state.
    with locked(record_file().with_suffix(".lock")):
        dumps = database.read(f"MATCH (d:Dump:{MARKER}) RETURN d ORDER BY d.loaded_at")
        names = database.read("MATCH (n:HeapgraphName) WHERE n.alias_of IS NOT NULL RETURN n")
        aliases = [(row["n"]["name"], row["n"]["alias_of"]) for row in names]
        record = StoreRecord(store, [dict(row["d"]) for row in dumps if row["d"]], aliases, FORMAT_VERSION)
        write_private(record_file(), msgspec.json.encode(record))


def read_record() -> StoreRecord | None:
    """None if there is none, or if it is damaged."""
    try:
        return msgspec.json.decode(record_file().read_bytes(), type=StoreRecord)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
