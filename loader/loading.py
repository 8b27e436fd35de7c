"""Loads and drops dumps. A dump is visible only once it is whole, whatever interrupts the work."""

import getpass
import shutil
import socket
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heapgraph.common.progress import Progress
from heapgraph.database.connection import Database
from heapgraph.database.schema import MARKER
from heapgraph.database.store import prepare_store, store_id
from heapgraph.errors import DumpError, HeapgraphError, NotFoundError
from heapgraph.loader.names import check_name, default_names
from heapgraph.loader.shelf import Shelf, file_stamp
from heapgraph.loader.writers.claims import Claim, Claims

if TYPE_CHECKING:
    from heapgraph.loader.tables import HeapTables

_REDACTED = "-redacted"


@dataclass(frozen=True)
class Request:
    path: Path | None  # None for standard input
    name: str | None = None
    objects: bool = False
    redact: bool | None = None  # None takes the dump as it was loaded before, else `redact_by_default`
    redact_by_default: bool = False
    allow_truncated: bool = False
    tags: Mapping[str, str] = field(default_factory=dict)

    @property
    def redacts(self) -> bool:
        return self.redact_by_default if self.redact is None else self.redact


class Loader:
    def __init__(self, database: Database, progress: Progress) -> None:
        self._database, self._progress = database, progress
        self._shelf = Shelf()

    def load(self, request: Request) -> tuple[str, bool]:
        """Return the dump's name, and whether it is new."""
        if request.name is not None:
            check_name(request.name)
        stamp = file_stamp(request.path) if request.path else None
        digest = self._shelf.known_digest(stamp) if stamp else None
        name = self._loaded(digest, request) if digest else None
        is_new = False
        if not name:
            with self._job() as (workspace, claims):
                name, is_new = self._load_file(request, stamp, workspace, claims)
        if not is_new:
            self._amend(name, request)
        self._shelf.remember_last(self._store(), name)
        return name, is_new

    def add_objects(self, name: str) -> None:
        with self._job() as (_, claims):
            if "objects" in self._dump(name)["levels"]:
                return
            tables = self.tables(name)
            prepare_store(self._database)
            with self._writing(claims.wait_for(name), name) as claim:
                if "objects" not in self._dump(name)["levels"]:
                    self._write_objects(claim, tables)
                    claim.write(
                        f"MATCH (d:Dump:{MARKER} {{name: $dump}}) SET d.levels = ['outline', 'objects'] RETURN 1 AS done"
                    )

    def tables(self, name: str) -> "HeapTables":
        from heapgraph.loader.tables import HeapTables

        dump = self._dump(name)
        folder = self._shelf.tables(self._store(), dump["digest"])
        if not folder.exists():
            raise DumpError(
                f"This needs the parsed tables of the dump {name}, which {dump['loaded_by']} has and you do not.",
                f"Have them run `heapgraph load {dump['source']}`, or run that on a copy of the file.",
            )
        return HeapTables.open(folder)

    def drop(self, name: str) -> None:
        folder = self._shelf.tables(self._store(), self._dump(name)["digest"])
        with self._job() as (_, claims), self._progress.step(f"Dropping {name}"):
            claims.clean_up()
            if claim := claims.wait_for(name):
                with claim.kept_alive():
                    claim.write(
                        f"MATCH (d:Dump:{MARKER} {{name: $dump}}) DETACH DELETE d RETURN count(*) AS dumps"
                    )
                    shutil.rmtree(folder, ignore_errors=True)
                    claim.settle()

    def last_loaded(self) -> str | None:
        store = store_id(self._database)
        return self._shelf.last_loaded(store) if store else None

    def _load_file(
        self, request: Request, stamp: str | None, workspace: Path, claims: Claims
    ) -> tuple[str, bool]:
        # The server starts while the file is parsed. A failure shows again at the first real query.
        threading.Thread(target=self._warm_up, daemon=True).start()
        from heapgraph.loader import parsing
        from heapgraph.loader.writers import bolt

        (workspace / "tables").mkdir(0o700)
        parsed = parsing.parse(request.path, workspace / "tables", self._progress, request.allow_truncated)
        if stamp:
            self._shelf.remember_digest(stamp, parsed.content_digest)
        key = self._shelf.key if request.redacts else None
        outline, facts = parsing.outline(parsed, self._progress, key)
        digest = parsed.content_digest + (_REDACTED if key else "")
        folder = self._shelf.tables(prepare_store(self._database), digest)

        claims.clean_up()
        while not (name := self._loaded(parsed.content_digest, request, need_tables=False)):
            if claim := self._claim(request, digest, claims):
                break
            claims.pause()
        else:
            if self._dump(name)["digest"] == digest and not folder.exists():
                parsed.tables.folder.rename(folder)
            return name, False

        if key and request.redact is None:
            self._progress.note(
                "The server is not on this machine, so string values are left out (--no-redact sends them)."
            )
        with self._writing(claim, claim.dump):
            with self._progress.step(f"Writing the outline of {claim.dump}"):
                bolt.write_graph(claim, outline)
            if request.objects:
                self._write_objects(claim, parsed.tables)
            shutil.rmtree(folder, ignore_errors=True)
            parsed.tables.folder.rename(folder)
            facts |= self._provenance(request) | {"name": claim.dump, "digest": digest}
            claim.write(f"CREATE (d:Dump:{MARKER}) SET d = $facts RETURN 1 AS done", facts=facts)
        return claim.dump, True

    def _warm_up(self) -> None:
        with suppress(HeapgraphError):
            store_id(self._database)

    def _write_objects(self, claim: Claim, tables: "HeapTables") -> None:
        from heapgraph.loader.writers.objects import write_objects

        write_objects(claim, tables, self._progress)

    def _provenance(self, request: Request) -> dict[str, Any]:
        path = request.path
        modified = datetime.fromtimestamp(path.stat().st_mtime, UTC) if path and path.is_file() else None
        return {
            "levels": ["outline", "objects"] if request.objects else ["outline"],
            "redacted": request.redacts,
            "hash_key": self._shelf.identity if request.redacts else "none",
            "tags": _tag_list(request.tags),
            "source": str(path.absolute()).encode(errors="replace").decode() if path else "-",
            "modified_at": modified.isoformat(timespec="milliseconds") if modified else None,
            "loaded_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "loaded_by": whoami(),
        }

    def _loaded(self, content_digest: str, request: Request, need_tables: bool = True) -> str | None:
        """The dump that has this content and can serve the request."""
        store = store_id(self._database)
        suffixes = {None: ["", _REDACTED], True: [_REDACTED], False: [""]}[request.redact]
        for dump in self._database.read(
            f"MATCH (d:Dump:{MARKER}) WHERE d.digest IN $digests "
            "RETURN d.name AS name, d.digest AS digest, d.levels AS levels ORDER BY digest",
            {"digests": [content_digest + suffix for suffix in suffixes]},
        ):
            is_whole = "objects" in dump["levels"] or self._shelf.tables(store or "", dump["digest"]).exists()
            if is_whole or not need_tables:
                return str(dump["name"])
        return None

    def _claim(self, request: Request, digest: str, claims: Claims) -> Claim | None:
        """None if another process has just claimed the content or the name."""
        taken = {
            row["name"]: row["digest"]
            for row in self._database.read(
                "MATCH (n:HeapgraphName) RETURN n.name AS name, n.digest AS digest"
            )
        }
        if digest in taken.values():
            return None
        if request.name in taken:
            raise _name_in_use(request.name)
        names: Iterable[str] = [request.name] if request.name else default_names(request.path)
        return claims.create(next(name for name in names if name not in taken), digest)

    def _amend(self, name: str, request: Request) -> None:
        """Give a dump that is loaded already what the request adds to it."""
        if request.name not in (None, name):
            alias = self._database.write(
                f"MERGE (n:HeapgraphName {{name: $alias}}) ON CREATE SET n.alias_of = $name, n:{MARKER} "
                "RETURN n.alias_of AS dump",
                {"alias": request.name, "name": name},
            )
            if alias[0]["dump"] != name:
                raise _name_in_use(request.name)
        if request.tags:
            tags = dict(tag.split("=", 1) for tag in self._dump(name)["tags"]) | dict(request.tags)
            self._database.write(
                f"MATCH (d:Dump:{MARKER} {{name: $name}}) SET d.tags = $tags",
                {"name": name, "tags": _tag_list(tags)},
            )
        if request.objects:
            self.add_objects(name)

    @contextmanager
    def _job(self) -> Iterator[tuple[Path, Claims]]:
        try:
            with self._shelf.workspace() as workspace:
                yield workspace, Claims(self._database, self._shelf, self._shelf.writer(workspace))
        except OSError as error:
            raise DumpError(
                f"Cannot write heapgraph's files: {error}. Dumps that were loaded before are whole.",
                "Free some space, for example with `heapgraph drop`, or set HEAPGRAPH_HOME to another folder.",
            ) from None

    @contextmanager
    def _writing(self, claim: Claim | None, name: str) -> Iterator[Claim]:
        """After a failure the claim stays, and the next job removes what was written under it."""
        if not claim:
            raise NotFoundError(f"The dump {name} has just been dropped.", "Load it again.")
        with claim.kept_alive():
            yield claim
            claim.release()

    def _store(self) -> str:
        return store_id(self._database) or ""

    def _dump(self, name: str) -> dict[str, Any]:
        for row in self._database.read(f"MATCH (d:Dump:{MARKER} {{name: $name}}) RETURN d", {"name": name}):
            return dict(row["d"])
        raise NotFoundError(f"The dump {name} has just been dropped.", "Load it again.")


def whoami() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "someone"
    return f"{user}@{socket.gethostname()}"


def _tag_list(tags: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in sorted(tags.items())]


def _name_in_use(name: str | None) -> DumpError:
    return DumpError(
        f"The name {name} belongs to another dump. Nothing was loaded.",
        f"Choose another --name, or run `heapgraph drop {name}` first.",
    )
