"""A dump in the store, which is what every question takes, and the running of the library's queries on dumps."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from heapgraph.api.coverage import cover_query
from heapgraph.api.store import Store
from heapgraph.common.dump_info import DumpInfo
from heapgraph.common.errors import DumpError, NotFoundError, UsageError
from heapgraph.common.rows import Row, Rows
from heapgraph.common.timeline import Timeline
from heapgraph.queries import catalog, runner
from heapgraph.queries.checks import CHECKED_TYPES, Labels, check, check_identity, not_found
from heapgraph.queries.parameters import Parameter

if TYPE_CHECKING:
    from heapgraph.loader.heap.tables import HeapTables
    from heapgraph.loader.lookups import TableSource


class StoredDump:
    def __init__(
        self,
        store: Store,
        info: DumpInfo,
        is_new: bool = False,
        file: Path | None = None,
        label: str | None = None,
    ) -> None:
        self.store = store
        self.info = info
        # What answers call it: the name that it was asked for by. Commands accept either.
        self.label = label or self.name
        self.is_new = is_new  # whether this call loaded it
        self.file = file  # if it was given as a file
        self.is_exempt = False  # from redaction, because the caller takes the values out of its result
        self._is_confirmed = not store.is_offline

    @classmethod
    def load(
        cls,
        store: Store,
        path: str | os.PathLike[str],
        name: str | None = None,
        tags: Mapping[str, str] | None = None,
        objects: bool = False,
        member: Path | None = None,
    ) -> Self:
        """Load a file, with the time line beside it, or standard input for `-`."""
        from heapgraph.loader.timelines import timeline_beside

        file = None if os.fspath(path) == "-" else Path(path)
        dump = cls.load_alone(store, file, name, tags, objects, member)
        if file and (timeline := timeline_beside(file, dump.info.time, store.progress)):
            dump.add_timeline(timeline)
        return dump

    @classmethod
    def load_alone(
        cls,
        store: Store,
        file: Path | None,
        name: str | None = None,
        tags: Mapping[str, str] | None = None,
        objects: bool = False,
        member: Path | None = None,
    ) -> Self:
        """Without a time line. `member` is the file's place in the archive that it was unpacked from."""
        if file and not os.path.exists(file):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            raise NotFoundError(f"There is no file {file}.", "Check the path.")
        info, label, is_new = store.load(file, name, tags or {}, objects, member)
        dump = cls(store, info, is_new, member or file, label)
        if objects:
            dump.info = store.add_objects(info)
        return dump

    @classmethod
    def find(cls, store: Store, reference: "DumpReference | None" = None) -> Self:
        """Like `resolve`, but it refuses a dump whose strings the user has asked to hide."""
        dump = cls.resolve(store, reference)
        if not dump.is_exempt:
            store.guard.check(dump.labelled_info)
        return dump

    @classmethod
    def resolve(cls, store: Store, reference: "DumpReference | None") -> Self:
        """A file is loaded, as far as the outline. None is the dump that this user loaded last."""
        if isinstance(reference, cls):
            return reference
        if isinstance(reference, StoredDump):
            return cls(store, reference.info, reference.is_new, reference.file, reference.label)
        if reference is None:
            text = store.last_loaded()
            store.progress.note(f"Using the dump {text}.")
        else:
            text = os.fspath(reference)
            is_file = text == "-" or not isinstance(reference, str) or os.path.exists(text)  # noqa: PTH110
            if is_file and not (os.path.isdir(text) and store.dumps(text)):  # noqa: PTH112
                return cls.load(store, reference)
        return cls(store, store.info(text), label=text)

    def __repr__(self) -> str:
        return f"<Dump {self.name}: {self.info.objects:,} objects>"

    @property
    def name(self) -> str:
        """As Cypher knows it."""
        return self.info.name

    @property
    def argument(self) -> str:
        """What names it in a command, also on a machine where it is not loaded: its file, if that is known."""
        source = str(self.file or self.info.source)
        return source if os.path.isfile(source) else self.label  # noqa: PTH113

    @property
    def labelled_info(self) -> DumpInfo:
        return self.info.replace(name=self.label)

    @property
    def warnings(self) -> list[str]:
        """What limits every answer about this dump."""
        return list(self.info.warnings)

    @property
    def tags(self) -> dict[str, str]:
        return dict(tag.split("=", 1) for tag in self.info.tags)

    def add_timeline(self, timeline: Timeline) -> None:
        from heapgraph.loader.timelines import properties_of

        changed = properties_of(timeline)
        if self.info.timeline != changed["timeline"] and not self.store.add_timeline_offline(
            self.info, timeline
        ):
            self.store.loader.add_timeline(self.in_server().info, timeline)
        self.info = self.info.replace(**changed)

    def in_server(self) -> Self:
        """Call it before `name` goes into Cypher: the dump may have been found without the server."""
        if not self._is_confirmed:
            info = self.store.confirm(self.info)
            if info is None and not (self.file and self.file.is_file()):
                raise NotFoundError(f"The dump {self.label} is no longer in the store.", "Load it again.")
            info = info or StoredDump.load(self.store, self.file or "").info
            self.info, self._is_confirmed = info.replace(modified_at=self.info.modified_at), True
        return self

    def query(self, name: str, /, **parameters: Any) -> Rows:
        return run_query(self.store, name, [self], parameters)

    def look_up(self, name: str, /, **parameters: Any) -> Rows:
        return look_up(name, self, **parameters)

    @cached_property
    def table_source(self) -> "TableSource | None":
        """None where `local_tables` is. Not part of the stable API."""
        from heapgraph.loader.lookups import TableSource

        return TableSource(tables, self.info) if (tables := self.local_tables()) else None

    def require(self, *needs: str) -> Self:
        """Refuse a question that this dump cannot answer, and load its objects if they are needed."""
        if not self.is_exempt:
            self.store.guard.check(self.labelled_info)
        for warning in self.warnings:
            self.store.progress.warn(f"{self.label}: {warning}")
        if self.info.partial:
            self.store.partial_dumps.add(self.label)
        if "roots" in needs and not self.info.has_roots:
            raise DumpError(
                f"The dump {self.label} has no GC roots, so it cannot say what holds what. "
                "Dumps taken with `since:` and heapy's diff files have none.",
                "Take a whole dump. `summary`, `top --by class` and `top --by site` work on this one.",
            )
        if "tracing" in needs and not self.info.traced_objects:
            raise DumpError(
                f"The dump {self.label} has no allocation sites or generations.",
                "On CRuby, call ObjectSpace.trace_object_allocations_start early, or start the program with "
                "`heapgraph run`. Other runtimes do not record them.",
            )
        if "values" in needs and self.info.redacted:
            raise DumpError(
                f"The dump {self.label} was loaded without its strings.", "Load it with --no-redact."
            )
        if "superclasses" in needs and not self.info.has_superclasses:
            raise DumpError(
                f"The dump {self.label} does not say which class descends from which.",
                "Take a dump with CRuby or JRuby: alienist and rbkit never say.",
            )
        if "keys" in needs and not self.info.has_object_keys:
            raise DumpError(
                f"The dump {self.label} does not pair a Hash's object keys with their values.",
                "On CRuby, take a dump with the file that `heapgraph agent` names: plain dumps lack the pairs.",
            )
        if "gems" in needs and not self.info.has_gems:
            raise DumpError(*self.why_no_gems)
        if "objects" in needs:
            self.info = self.store.add_objects(self.in_server().info)
        return self

    @property
    def why_no_gems(self) -> tuple[str, str]:
        """The cause and the way out, for a dump without `has_gems`."""
        if self.info.has_gems is None and self.info.runtime == "cruby" and self.info.has_roots:
            return (
                f"The dump {self.label} was loaded by an earlier heapgraph, which did not note which gem "
                "defines what.",
                f"Run `heapgraph drop {self.name}`, and give its file again.",
            )
        return (
            f"The dump {self.label} does not say which gem defines what.",
            "That takes a whole dump of CRuby, with its compiled code.",
        )

    def tables(self) -> "HeapTables":
        """The parsed tables. Not part of the stable API."""
        return self.require().store.own_tables(self.info)

    def local_tables(self) -> "HeapTables | None":
        """None if somebody else loaded the dump, on a shared server. Not part of the stable API."""
        return self.require().store.tables(self.info)


# A loaded dump, a file, `-` for standard input or, if there is no such file, a loaded dump's name.
DumpReference = StoredDump | str | os.PathLike[str]


def tables_of(dumps: Sequence[StoredDump]) -> "list[HeapTables] | None":
    """None unless this user has the tables of every dump."""
    found = [tables for dump in dumps if (tables := dump.local_tables())]
    return found if len(found) == len(dumps) else None


def look_up(name: str, /, *dumps: StoredDump, **parameters: Any) -> Rows:
    """The rows of `query_series`, but from the tables where they can answer, which needs no server.

    This is the only place that chooses between the two.
    """
    from heapgraph.loader import lookups

    sources = [source for dump in dumps if name in lookups.QUERIES and (source := dump.table_source)]
    if len(sources) < len(dumps):
        return query_series(name, *dumps, **parameters)
    query = catalog.find(name)
    for dump in dumps:
        dump.require(*query.needs - {"objects"})
    if "identity" in query.needs:
        check_identity([dump.labelled_info for dump in dumps])
    slots = {slot.name: dump.name for slot, dump in zip(_dump_slots(query), dumps, strict=True)}
    values = {key: value for key, value in runner.bind(query, slots | parameters).items() if key not in slots}
    for each in query.parameters:
        value = values.get(each.name)
        if (
            value
            and each.type in CHECKED_TYPES
            and not any(source.has(each.type, value) for source in sources)
        ):
            raise not_found(each.type, [dump.label for dump in dumps], value)
    return Rows(lookups.answer(name, sources, values), list(query.returns))


def query_series(name: str, /, *dumps: StoredDump, **parameters: Any) -> Rows:
    return run_query(dumps[0].store, name, dumps, parameters)


def series_text(name: str, /, *dumps: StoredDump, **parameters: Any) -> str:
    return query_text(dumps[0].store, name, dumps, parameters)


def run_query(store: Store, name: str, dumps: Sequence[DumpReference], given: Mapping[str, Any]) -> Rows:
    query = catalog.find(name)
    values, labels = query_arguments(store, query, dumps, given)
    if query.topic == "yours" and not any(values.get(slot.name) for slot in _dump_slots(query)):
        store.check_all_dumps()
    if query.topic == "yours":
        cover_query(store, query.cypher, runner.bind(query, values))
    rows = runner.run(store.database, query, values, store.timeout, labels)
    if not rows:  # which must not be because somebody has dropped a dump meanwhile
        for dump in dumps:
            if isinstance(dump, StoredDump) and store.info(dump.name).digest != dump.info.digest:
                raise NotFoundError(f"The dump {dump.label} has been replaced.", "Ask again.")
    return rows


def query_text(store: Store, name: str, dumps: Sequence[DumpReference], given: Mapping[str, Any]) -> str:
    """The query with its values written in."""
    query = catalog.find(name)
    values, labels = query_arguments(store, query, dumps, given)
    check(store.database, query, runner.bind(query, values), labels)
    return runner.pasteable(query, values)


def query_arguments(
    store: Store, query: catalog.Query, dumps: Sequence[DumpReference], given: Mapping[str, Any]
) -> tuple[Row, Labels]:
    """The values with the dumps' names filled in, and what answers call each dump."""
    store.use_server()
    values = dict(given)
    labels: dict[str, str] = {}
    remaining = list(dumps)
    used: list[StoredDump] = []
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
            wanted = " ".join(each.name.upper() + ("..." if each.type == "dumps" else "") for each in slots)
            raise UsageError(
                f"The query {query.name} needs more dumps.", f"Run: heapgraph query {query.name} {wanted}"
            )
        references = slot.convert(chosen) if slot.type == "dumps" else [chosen]
        found = [StoredDump.find(store, reference).in_server() for reference in references]
        for dump in found:
            dump.require(*query.needs - {"objects"})
        used += found
        values[slot.name] = [dump.name for dump in found] if slot.type == "dumps" else found[0].name
        labels |= {dump.name: dump.label for dump in found}
    if remaining:
        raise UsageError(
            f"The query {query.name} takes {len(slots)} dump{'' if len(slots) == 1 else 's'}, not {len(dumps)}.",
            "Give other values as -p key=value.",
        )
    if "objects" in query.needs and any(not dump.info.has_objects for dump in used):
        # Writing the objects can take minutes, so first refuse what the outline shows to be wrong.
        bound = {each.name: each.convert(values.get(each.name)) for each in query.parameters}
        check(store.database, replace(query, needs=query.needs - {"objects"}), bound, labels)
        for dump in used:
            dump.require("objects")
    return values, labels


def _dump_slots(query: catalog.Query) -> list[Parameter]:
    return [parameter for parameter in query.parameters if parameter.type in ("dump", "dumps")]
