"""heapgraph's part of a database: its format version, constraints and indexes."""

import uuid

from heapgraph.database.connection import Database
from heapgraph.database.schema import FORMAT_VERSION, INDEXES, MARKER
from heapgraph.errors import DatabaseError

_CONSTRAINTS = {
    "heapgraph_store": ("HeapgraphStore", "format"),
    "heapgraph_name": ("HeapgraphName", "name"),
    "heapgraph_digest": ("HeapgraphName", "digest"),
}
_INDEX_SECONDS = 3600


def store_id(database: Database) -> str | None:
    """None if heapgraph never wrote here. A store of a newer format is refused."""
    for store in database.read(
        "MATCH (s:HeapgraphStore) RETURN s.format AS format, s.id AS id ORDER BY format DESC"
    ):
        if store["format"] > FORMAT_VERSION:
            raise DatabaseError(
                f"This database has store format {store['format']}, and this heapgraph reads up to "
                f"{FORMAT_VERSION}. Nothing was changed.",
                "Upgrade heapgraph, or use another HEAPGRAPH_HOME or --uri.",
            )
        return str(store["id"])
    return None


def prepare_store(database: Database) -> str:
    """Create whatever a load needs and is missing. Return the store's id."""
    identity = store_id(database)
    create_indexes(database)
    if identity:
        return identity
    created = database.write(
        f"MERGE (s:HeapgraphStore {{format: $format}}) ON CREATE SET s.id = $id, s:{MARKER} RETURN s.id AS id",
        {"format": FORMAT_VERSION, "id": uuid.uuid4().hex},
    )
    return str(created[0]["id"])


def create_indexes(database: Database) -> None:
    present = {row["name"] for row in database.read("SHOW INDEXES YIELD name")}
    statements = {
        name: f"CREATE CONSTRAINT {name} IF NOT EXISTS FOR (n:{label}) REQUIRE n.{key} IS UNIQUE"
        for name, (label, key) in _CONSTRAINTS.items()
    } | {
        name: f"CREATE INDEX {name} IF NOT EXISTS FOR (n:{label}) ON ({', '.join(f'n.{key}' for key in keys)})"
        for name, (label, *keys) in INDEXES.items()
    }
    missing = [statement for name, statement in statements.items() if name not in present]
    for statement in missing:
        database.write(statement)
    if missing:
        database.read("CALL db.awaitIndexes($seconds)", {"seconds": _INDEX_SECONDS})
