"""What a database holds: its dumps, their names and their tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from heapgraph.common.errors import DumpError, NotFoundError
from heapgraph.database.connection import Database
from heapgraph.database.schema import MARKER
from heapgraph.database.store import store_id
from heapgraph.loader.store.dump_files import DumpFiles, Properties, tag_list
from heapgraph.loader.store.record import save_record
from heapgraph.loader.store.table_cache import TableCache


class StoreCatalog:
    def __init__(self, database: Database, cache: TableCache) -> None:
        self._database, self._cache = database, cache
        self._store: str | None = None

    @property
    def store(self) -> str:
        """The store's id; empty before the first load."""
        self._store = self._store or store_id(self._database)
        return self._store or ""

    @property
    def awaits_restoring(self) -> bool:
        """While it does, the store lacks dumps whose tables and record must be kept."""
        return bool(self._database.server and self._database.server.awaits_restoring)

    def keep_record(self) -> None:
        """Call after each change to the managed store."""
        if self.store and self._database.server and not self.awaits_restoring:
            save_record(self._database, self.store)

    def folder(self, digest: str) -> Path:
        return self._cache.tables(self.store, digest)

    def find(self, key: str, values: list[str]) -> list[Properties]:
        """The dumps that have one of these names or digests."""
        if not self.store:
            return []
        cypher = f"MATCH (d:Dump:{MARKER}) WHERE d[$key] IN $values RETURN d ORDER BY d[$key]"
        return [row["d"] for row in self._database.read(cypher, {"key": key, "values": values})]

    def dump(self, name: str) -> Properties:
        for properties in self.find("name", [name]):
            return properties
        raise dropped(name)

    def others(self, name: str) -> list[DumpFiles]:
        cypher = f"MATCH (d:Dump:{MARKER}) WHERE d.name <> $name RETURN d ORDER BY d.loaded_at"
        rows = self._database.read(cypher, {"name": name})
        return [DumpFiles(row["d"], self.folder(row["d"]["digest"])) for row in rows if row["d"]]

    def digests_by_name(self) -> dict[str, str | None]:
        """Every name in use, also by loads that have not finished."""
        rows = self._database.read("MATCH (n:HeapgraphName) RETURN n.name AS name, n.digest AS digest")
        return {row["name"]: row["digest"] for row in rows}

    def aliases(self) -> dict[str, list[str]]:
        """By the name of the dump that they mean."""
        rows = self._database.read(
            "MATCH (n:HeapgraphName) WHERE n.alias_of IS NOT NULL "
            "WITH n ORDER BY n.name RETURN n.alias_of AS name, collect(n.name) AS aliases"
        )
        return {row["name"]: row["aliases"] for row in rows}

    def add_alias(self, name: str, alias: str) -> None:
        if not self._takes_alias(name, alias):
            raise name_in_use(alias)

    def first_alias(self, name: str, choices: Iterable[str]) -> tuple[str, bool]:
        """The first of these names that means the dump or can be made to, and whether it is new."""
        rows = self._database.read("MATCH (n:HeapgraphName) RETURN n.name AS name, n.alias_of AS dump")
        meant = {row["name"]: row["dump"] or row["name"] for row in rows}
        return next(
            (choice, choice not in meant)
            for choice in choices
            if (meant[choice] == name if choice in meant else self._takes_alias(name, choice))
        )

    def _takes_alias(self, name: str, alias: str) -> bool:
        found = self._database.write(
            f"MERGE (n:HeapgraphName {{name: $alias}}) ON CREATE SET n.alias_of = $name, n:{MARKER} "
            "RETURN n.alias_of AS dump",
            {"alias": alias, "name": name},
        )
        return bool(found[0]["dump"] == name)

    def add_tags(self, name: str, tags: Mapping[str, str]) -> None:
        merged = dict(tag.split("=", 1) for tag in self.dump(name)["tags"]) | dict(tags)
        cypher = f"MATCH (d:Dump:{MARKER} {{name: $name}}) SET d.tags = $tags"
        self._database.write(cypher, {"name": name, "tags": tag_list(merged)})


def dropped(name: str) -> NotFoundError:
    return NotFoundError(f"The dump {name} has just been dropped.", "Load it again.")


def name_in_use(name: str) -> DumpError:
    return DumpError(
        f"The name {name} belongs to another dump. Nothing was loaded.",
        f"Choose another --name, or run `heapgraph drop {name}` first.",
    )
