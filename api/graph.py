"""The entry to the API: a Neo4j with dumps in it."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from heapgraph.api.browser import BrowserLink, browser_link, write_browser_files
from heapgraph.api.coverage import cover_query
from heapgraph.api.diff import Diff, DiffBy, diff
from heapgraph.api.dump import Dump
from heapgraph.api.given import expand
from heapgraph.api.leaks import LeakReport, find_leaks
from heapgraph.api.library import query_source
from heapgraph.api.memory import memory_of_dumps, memory_of_recording
from heapgraph.api.object_names import with_addresses
from heapgraph.api.redaction.guard import RedactionGuard
from heapgraph.api.report import HeapReport, report
from heapgraph.api.store import Store
from heapgraph.api.stored import DumpReference, StoredDump, query_text, run_query
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Rows
from heapgraph.database.address import configured_address
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.queries import catalog
from heapgraph.queries.parameters import used_in

if TYPE_CHECKING:
    from heapgraph.database.connection import Database

DEFAULT_TIMEOUT = 120.0
_QUOTED_DUMP = re.compile(r"""(?:\bdump\s*[:=]|:Dump\s*\{\s*name:)\s*['"]([^'"]+)""")


class Graph:
    """The Neo4j at `uri` or NEO4J_URI, or else a local one that is downloaded and started when first needed.

    `redact` leaves string values out of what is loaded; it defaults to HEAPGRAPH_REDACT, and else is on for
    a server on another machine. `memory` is the loader's budget in bytes.
    `timeout` limits each query, in seconds.
    """

    def __init__(
        self,
        uri: str | None = None,
        *,
        username: str | None = None,
        password: str | None = None,
        database: str | None = None,
        redact: bool | None = None,
        allow_truncated: bool = False,
        memory: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        progress: Progress | None = None,
    ) -> None:
        self.progress, self._is_silent = progress or Progress(), progress is None
        address = configured_address(uri, username, password, database)
        self._store = Store(
            address, self.progress, RedactionGuard(redact), allow_truncated, memory, timeout or None
        )
        self.partial_dumps = self._store.partial_dumps  # the cut dumps that questions have been asked about

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def redact(self) -> bool | None:
        """Whether redaction was asked for, or None if nothing was said."""
        return self._store.guard.choice

    def close(self) -> None:
        """The managed server keeps running, for the next command."""
        self._store.close()

    def start(self) -> None:
        """Start the server and connect in the background. It returns at once; the first question reports a failure."""
        self._store.start_in_background()

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        tags: Mapping[str, str] | None = None,
        objects: bool = True,
    ) -> Dump:
        """Load a file, or standard input for `-`. Content that is loaded already is not loaded again.

        Given a loaded dump's name, it adds the objects.
        """
        self._store.use_server()
        is_name = isinstance(path, str) and path != "-" and not os.path.exists(path)  # noqa: PTH110
        if is_name and not (name or tags) and self._store.has(os.fspath(path)):
            return self.dump(path).require("objects" if objects else "outline")
        return Dump.load(self._store, path, name, tags, objects)

    def dump(self, reference: DumpReference | None = None, *, eager: bool = False) -> Dump:
        """A file is parsed if it is new. Without a reference: the dump that this user loaded last.

        The managed server gets its outline with the first query, or with `eager` now, and starts during the parsing.
        """
        if eager:
            self._store.use_server()
        dump = Dump.find(self._store, reference)
        return dump.in_server() if eager else dump

    def dumps(self) -> list[Dump]:
        """All loaded dumps, oldest load first."""
        return [Dump(self._store, info) for info in self._store.dumps()]

    def second_names(self) -> dict[str, list[str]]:
        """What copies of loaded files are called, by the name of the dump that they mean."""
        self._store.dumps()  # which also checks the store's format
        return self._store.loader.aliases()

    def drop(self, name: str) -> None:
        """Remove a dump from the database, and its parsed tables from the disk."""
        self._store.drop(name)

    def leaks(self, *dumps: DumpReference, via: str | None = None) -> LeakReport:
        """Say whether the process leaks, from its dumps, oldest first. It takes three to say `leak`.

        A folder or an archive may be a hunt's or a recording. With `via`, it is a recording on the far side.
        """
        self._store.use_server()
        given = expand(self._store, dumps, for_verdict=True, via=via)
        found = [self.dump(dump) for dump in (*given.dumps, *given.at_peaks)]
        return given.recorded or find_leaks(found if dumps else [self.dump()], undumped=given.undumped)

    def memory(self, *dumps: DumpReference, via: str | None = None) -> MemoryReport:
        """Split the process's RSS into lines, at each of the dumps that the agent took, and say which grew."""
        self._store.use_server()
        given = expand(self._store, dumps, via=via)
        if given.recorded:
            return memory_of_recording(given.recorded, given.undumped)
        found = [self.dump(dump) for dump in given.dumps] or [self.dump()]
        # A hunt's ledger is that of its verdict, which knows the worst process and what its suspects gained.
        is_hunted = all(dump.info.timeline for dump in found)
        return (find_leaks(found).memory if is_hunted else None) or memory_of_dumps(found)

    def report(
        self, *dumps: DumpReference, source: str | os.PathLike[str] | None = None, via: str | None = None
    ) -> HeapReport:
        """The verdict with its evidence. With `redact` it holds no strings, however the dumps were loaded.

        Guilty lines are quoted from the folder `source`, by default the project of the working directory.
        """
        self._store.use_server()
        given = expand(self._store, dumps, for_verdict=True, all_fixes=True, via=via)
        found = [Dump.resolve(self._store, dump) for dump in (*given.dumps, *given.at_peaks)]
        return report(
            *found if dumps else [Dump.resolve(self._store, None)],
            undumped=given.undumped,
            recorded=given.recorded,
            source=None if source is None else Path(source),
            # The command of `via` may hold a password.
            given=[each.argument if isinstance(each, StoredDump) else os.fspath(each) for each in dumps]
            + (["--via", "COMMAND"] if via else []),
            redact=self.redact,
        )

    def diff(
        self, *dumps: DumpReference, by: DiffBy = "class", limit: int = 20, class_name: str | None = None
    ) -> Diff:
        """What grew, most first. By object: what is new in the second dump and alive in the last."""
        return diff(self._store, *expand(self._store, dumps).dumps, by=by, limit=limit, class_name=class_name)

    def browser_link(
        self,
        query: str | None = None,
        dumps: Sequence[DumpReference] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> BrowserLink:
        """A link to Neo4j Browser with `query` filled in: a query's name or file, or Cypher."""
        return browser_link(self._store, query, dumps, parameters)

    def write_browser_files(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the query library as favourites for Neo4j Browser, and its style sheet."""
        return write_browser_files(self._store, folder)

    def query(self, name: str, /, *dumps: DumpReference, **parameters: Any) -> Rows:
        """Run a query of the library. `dumps` fill its dump parameters in order."""
        return run_query(self._store, name, *self._with_addresses(name, dumps, parameters))

    def query_text(self, name: str, /, *dumps: DumpReference, **parameters: Any) -> str:
        """The same query with its values written in, to paste into Neo4j Browser."""
        return query_text(self._store, name, *self._with_addresses(name, dumps, parameters))

    def query_example(self, name: str, /, *dumps: DumpReference, **parameters: Any) -> str:
        """Like `query_text`, with the query's header, and with examples for the values that are not given."""
        return query_source(self._store, name, *self._with_addresses(name, dumps, parameters))

    def cypher(self, text: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False) -> Rows:
        """Run any Cypher; read-only unless `write` is set. `$dump` is a dump, by default the one loaded last."""
        store, parameters = self._store, dict(parameters or {})
        if "dump" in used_in(text):
            parameters["dump"] = self.dump(parameters.get("dump"), eager=True).require().name
        else:
            store.check_all_dumps()
        self._warn_of_aliases(text)
        for warning in cover_query(store, text, parameters):
            if self._is_silent:  # the rows alone would pass for a whole answer
                warnings.warn(warning, stacklevel=2)
        run = self.database.run if write else self.database.read
        return run(text, parameters, store.timeout)

    @property
    def database(self) -> "Database":
        """The connection, once the store's format has been checked. Not part of the stable API."""
        return self._store.database

    def _with_addresses(
        self, name: str, dumps: Sequence[DumpReference], parameters: Mapping[str, Any]
    ) -> tuple[Sequence[DumpReference], Mapping[str, Any]]:
        return with_addresses(self._store, catalog.find(name), dumps, parameters)

    def _warn_of_aliases(self, cypher: str) -> None:
        for name in set(_QUOTED_DUMP.findall(cypher)):
            for info in self._store.dumps(name):
                if (first := info.name) != name:
                    self.progress.warn(f"Cypher knows the dump {name} only as {first}. Write that, or $dump.")


connect = Graph
