"""The entry to the API: a Neo4j with dumps in it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from heapgraph.api.browser import BrowserLink, browser_link, write_browser_files
from heapgraph.api.diff import Diff, DiffBy, diff
from heapgraph.api.dump import Dump
from heapgraph.api.leaks import LeakReport, find_leaks
from heapgraph.api.library import query_source
from heapgraph.api.loaded import DumpReference, LoadedDump
from heapgraph.api.memory import memory_of_dumps
from heapgraph.api.redaction.guard import RedactionGuard
from heapgraph.api.report import HeapReport, report
from heapgraph.common.errors import NotFoundError, UsageError
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Row, Rows
from heapgraph.common.timeline import Timeline
from heapgraph.common.users import whoami
from heapgraph.database.address import configured_address
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.queries import catalog, runner
from heapgraph.queries.checks import Labels, check
from heapgraph.queries.parameters import Parameter, used_in

if TYPE_CHECKING:
    from heapgraph.database.connection import Database
    from heapgraph.loader.loading import Loader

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
        self.progress = progress or Progress()
        self._address = configured_address(uri, username, password, database)
        self._guard = RedactionGuard(redact)
        self._allow_truncated, self._timeout = allow_truncated, timeout or None
        self._memory = memory
        self._is_checked = False
        self.partial_dumps: set[str] = set()  # the cut dumps that questions have been asked about

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def redact(self) -> bool | None:
        """Whether redaction was asked for, or None if nothing was said."""
        return self._guard.choice

    def close(self) -> None:
        """The managed server keeps running, for the next command."""
        if "_database" in vars(self):
            self._database.close()

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        tags: Mapping[str, str] | None = None,
        objects: bool = True,
    ) -> Dump:
        """Load a file, or standard input for `-`. Content that is loaded already is not loaded again."""
        return self._load(None if os.fspath(path) == "-" else Path(path), name, tags, objects)

    def _load(
        self,
        file: Path | None,
        name: str | None = None,
        tags: Mapping[str, str] | None = None,
        objects: bool = False,
        member: Path | None = None,
    ) -> Dump:
        """With the time line that lists the file, if there is one beside it."""
        from heapgraph.loader.timelines import timeline_beside

        dump = self._load_dump(file, name, tags, objects, member)
        if file and (timeline := timeline_beside(file, dump.facts.get("time"), self.progress)):
            self._add_timeline(dump, timeline)
        return dump

    def _add_timeline(self, dump: LoadedDump, timeline: Timeline) -> None:
        dump.facts |= self._loader.add_timeline(dump.facts, timeline)

    def _load_dump(
        self,
        file: Path | None,
        name: str | None = None,
        tags: Mapping[str, str] | None = None,
        objects: bool = False,
        member: Path | None = None,
    ) -> Dump:
        from heapgraph.loader.store.request import Request

        if file and not os.path.exists(file):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            raise NotFoundError(f"There is no file {file}.", "Check the path.")
        is_remote = self._address is not None and not self._address.is_loopback
        request = Request(
            file,
            name,
            objects,
            self._guard.choice,
            is_remote,
            self._allow_truncated,
            tags or {},
            self._memory,
            member,
        )
        label, is_new = self._loader.load(request)
        facts = self._facts(label)
        if label != facts["name"] and request.modified_at:  # a series is checked against its own files' times
            facts["modified_at"] = request.modified_at
        return Dump(self, facts, is_new, member or file, label)

    def dump(self, reference: DumpReference | None = None) -> Dump:
        """A file is loaded, as far as the outline. Without a reference: the dump that this user loaded last."""
        dump = self._resolve(reference)
        if not dump.is_exempt:
            self._guard.check(dump.labelled_facts)
        return dump

    def _resolve(self, reference: DumpReference | None) -> Dump:
        if isinstance(reference, LoadedDump):
            return cast("Dump", reference)  # no other kind is ever made
        if reference is None:
            return self._last_loaded()
        text = os.fspath(reference)
        if os.path.isdir(text) and (found := self.query("dumps", name=text)):  # noqa: PTH112
            return Dump(self, found[0]["dump"], label=text)
        if text == "-" or not isinstance(reference, str) or os.path.exists(text):  # noqa: PTH110
            return self.load(reference, objects=False)
        return Dump(self, self._facts(text), label=text)

    def _unbundled(
        self, references: Sequence[DumpReference], undumped: list[Timeline] | None = None
    ) -> list[DumpReference]:
        """A folder or an archive stands for the dumps in it, unless a loaded dump has its name.

        `undumped` collects the time lines of the processes in it that gave no dump.
        """
        from heapgraph.loader.bundles import dumps_in, is_bundle, no_dump_in
        from heapgraph.loader.timelines import read_timelines

        found: list[DumpReference] = []
        for reference in references:
            text = "" if isinstance(reference, LoadedDump) else os.fspath(reference)
            if not is_bundle(text) or (os.path.isdir(text) and self.query("dumps", name=text)):  # noqa: PTH112
                found.append(reference)
                continue
            with dumps_in(Path(text), self.progress) as bundle:
                found += [self._load(file, member=shown) for shown, file in bundle.dumps.items()]
                bare = [
                    path
                    for path in bundle.timelines
                    if not any(path.parent in file.parents for file in bundle.dumps.values())
                ]
                timelines = [each for path in bare for each in [*read_timelines(path, self.progress)][-1:]]
            if undumped is not None:
                undumped += timelines
            if not bundle.dumps and (undumped is None or not timelines):
                raise no_dump_in(text)
        return found

    def dumps(self) -> list[Dump]:
        """All loaded dumps, oldest load first."""
        return [Dump(self, row["dump"]) for row in self.query("dumps")]

    def second_names(self) -> dict[str, list[str]]:
        """What copies of loaded files are called, by the name of the dump that they mean."""
        rows = self.database.read(
            "MATCH (n:HeapgraphName) WHERE n.alias_of IS NOT NULL "
            "WITH n ORDER BY n.name RETURN n.alias_of AS first, collect(n.name) AS second"
        )
        return {row["first"]: row["second"] for row in rows}

    def drop(self, name: str) -> None:
        """Remove a dump from the database, and its parsed tables from the disk."""
        self._loader.drop(self._facts(name)["name"])

    def leaks(self, *dumps: DumpReference) -> LeakReport:
        """Say whether the process leaks, from its dumps, oldest first. It takes three to say `leak`."""
        undumped: list[Timeline] = []
        found = [self.dump(dump) for dump in self._unbundled(dumps, undumped)]
        return find_leaks(found if dumps else [self.dump()], undumped=undumped)

    def memory(self, *dumps: DumpReference) -> MemoryReport:
        """Split the process's RSS into lines, at each of the dumps that the agent took, and say which grew."""
        found = [self.dump(dump) for dump in self._unbundled(dumps)] or [self.dump()]
        # A hunt's ledger is that of its verdict, which knows the worst process and what its suspects gained.
        is_hunted = all(dump.facts.get("timeline") for dump in found)
        return (find_leaks(found).memory if is_hunted else None) or memory_of_dumps(found)

    def report(self, *dumps: DumpReference) -> HeapReport:
        """The verdict with its evidence. With `redact` it holds no strings, however the dumps were loaded."""
        undumped: list[Timeline] = []
        found = [self._resolve(dump) for dump in self._unbundled(dumps, undumped)]
        return report(*found if dumps else [self._resolve(None)], undumped=undumped)

    def diff(
        self, *dumps: DumpReference, by: DiffBy = "class", limit: int = 20, class_name: str | None = None
    ) -> Diff:
        """What grew, most first. By object: what is new in the second dump and alive in the last."""
        return diff(self, *self._unbundled(dumps), by=by, limit=limit, class_name=class_name)

    def browser_link(
        self,
        query: str | None = None,
        dumps: Sequence[DumpReference] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> BrowserLink:
        """A link to Neo4j Browser with `query` filled in: a query's name or file, or Cypher."""
        return browser_link(self, query, dumps, parameters)

    def write_browser_files(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the query library as favourites for Neo4j Browser, and its style sheet."""
        return write_browser_files(self, folder)

    def query(self, name: str, /, *dumps: DumpReference, **parameters: Any) -> Rows:
        """Run a query of the library. `dumps` fill its dump parameters in order."""
        query = catalog.find(name)
        values, labels = self._arguments(query, dumps, parameters)
        if query.topic == "yours" and not any(values.get(slot.name) for slot in _dump_slots(query)):
            self._check_all_dumps()
        rows = runner.run(self.database, query, values, self._timeout, labels)
        if not rows:  # which must not be because somebody has dropped a dump meanwhile
            for dump in dumps:
                if isinstance(dump, Dump) and self._facts(dump.name)["digest"] != dump.facts["digest"]:
                    raise NotFoundError(f"The dump {dump.label} has been replaced.", "Ask again.")
        return rows

    def query_text(self, name: str, /, *dumps: DumpReference, **parameters: Any) -> str:
        """The same query with its values written in, to paste into Neo4j Browser."""
        query = catalog.find(name)
        values, labels = self._arguments(query, dumps, parameters)
        check(self.database, query, runner.bind(query, values), labels)
        return runner.pasteable(query, values)

    def query_example(self, name: str, /, *dumps: DumpReference, **parameters: Any) -> str:
        """Like `query_text`, with the query's header, and with examples for the values that are not given."""
        return query_source(self, name, dumps, parameters)

    def cypher(self, text: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False) -> Rows:
        """Run any Cypher; read-only unless `write` is set. `$dump` is a dump, by default the one loaded last."""
        parameters = dict(parameters or {})
        if "dump" in used_in(text):
            parameters["dump"] = self.dump(parameters.get("dump")).require(*catalog.needs_of(text)).name
        else:
            self._check_all_dumps()
        self._warn_of_second_names(text)
        run = self.database.run if write else self.database.read
        return run(text, parameters, self._timeout)

    @property
    def database(self) -> "Database":
        """The connection, once the store's format has been checked. Not part of the stable API."""
        from heapgraph.database.store import store_id

        if not self._is_checked:
            store_id(self._database)
            self._is_checked = True
        return self._database

    @cached_property
    def _database(self) -> "Database":
        from heapgraph.database.connection import Database

        return Database(self._address, self.progress, _restore_store)

    @cached_property
    def _loader(self) -> "Loader":
        from heapgraph.loader.loading import Loader

        return Loader(self._database, self.progress)

    def _arguments(
        self, query: catalog.Query, dumps: tuple[DumpReference, ...], given: Mapping[str, Any]
    ) -> tuple[Row, Labels]:
        values = dict(given)
        labels: dict[str, str] = {}
        remaining = list(dumps)
        used: list[Dump] = []
        slots = _dump_slots(query)
        for slot in slots:
            chosen = values.get(slot.name)
            if chosen is None and slot.type == "dumps":
                chosen, remaining = remaining or None, []
            elif chosen is None and remaining:
                chosen = remaining.pop(0)
            if chosen is None and not slot.required:
                continue
            if chosen is None and (len(slots) > 1 or slot.type == "dumps"):
                wanted = " ".join(each.name.upper() + "..." * (each.type == "dumps") for each in slots)
                raise UsageError(
                    f"The query {query.name} needs more dumps.", f"Run: heapgraph query {query.name} {wanted}"
                )
            references = slot.convert(chosen) if slot.type == "dumps" else [chosen]
            found = [self.dump(reference).require(*query.needs - {"objects"}) for reference in references]
            used += found
            values[slot.name] = [dump.name for dump in found] if slot.type == "dumps" else found[0].name
            labels |= {dump.name: dump.label for dump in found}
        if remaining:
            raise UsageError(
                f"The query {query.name} takes {len(slots)} dump{'s' * (len(slots) != 1)}, not {len(dumps)}.",
                "Give other values as -p key=value.",
            )
        if "objects" in query.needs and any("objects" not in dump.facts["levels"] for dump in used):
            # Writing the objects can take minutes, so first refuse what the outline shows to be wrong.
            bound = {each.name: each.convert(values.get(each.name)) for each in query.parameters}
            check(self.database, replace(query, needs=query.needs - {"objects"}), bound, labels)
            for dump in used:
                dump.require("objects")
        return values, labels

    def _warn_of_second_names(self, cypher: str) -> None:
        for name in set(_QUOTED_DUMP.findall(cypher)):
            for row in self.query("dumps", name=name):
                if (first := row["dump"]["name"]) != name:
                    self.progress.warn(f"Cypher knows the dump {name} only as {first}. Write that, or $dump.")

    def _check_all_dumps(self) -> None:
        if self._guard.choice:
            self._guard.check_all([dump.facts for dump in self.dumps()])

    def _facts(self, name: str) -> Row:
        for row in self.query("dumps", name=name):
            return dict(row["dump"])
        raise NotFoundError(f"There is no file or loaded dump named {name}.", self._loaded_hint())

    def _last_loaded(self) -> Dump:
        last = self._loader.last_loaded()
        if last and (found := self.query("dumps", name=last)):
            chosen = Dump(self, found[0]["dump"], label=last)
        else:
            dumps = self.dumps()
            mine = [dump for dump in dumps if dump.facts["loaded_by"] == whoami()]
            if not mine and len(dumps) != 1:
                raise NotFoundError("You have loaded no dump yet, so name one.", self._loaded_hint())
            chosen = (mine or dumps)[-1]
        self.progress.note(f"Using the dump {chosen.label}.")
        return chosen

    def _loaded_hint(self) -> str:
        names = [dump.name for dump in self.dumps()]
        if not names:
            return "Give the path of a dump file."
        return f"Loaded: {', '.join(names[-8:])}{', ...' * (len(names) > 8)}. `heapgraph dumps` lists them."


def _dump_slots(query: catalog.Query) -> list[Parameter]:
    return [parameter for parameter in query.parameters if parameter.type in ("dump", "dumps")]


def _restore_store(progress: Progress) -> None:
    from heapgraph.loader.restoring import restore_store

    restore_store(progress)


connect = Graph
