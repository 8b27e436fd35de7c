"""What the query library holds, and its queries as text that runs wherever it is pasted."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from heapgraph.api.store import Store
from heapgraph.api.stored import DumpReference, StoredDump, query_arguments
from heapgraph.common.errors import DumpError, NotFoundError
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Rows
from heapgraph.queries import catalog, runner
from heapgraph.queries.catalog import Query
from heapgraph.queries.checks import CHECKED_TYPES, check
from heapgraph.queries.parameters import Parameter

_SERIES = 3
# A parameter without a value gets the column that is named after it, or after its type.
_EXAMPLES = """
    MATCH (dump:Dump:_Heapgraph {name: $dump})
    OPTIONAL MATCH (path:OwnerPath {dump: $dump}) WHERE path.key IS NOT NULL AND path.folded IS NULL
    WITH dump, path
    ORDER BY path.depth > 0 AND path.origin = 'application' DESC, path.total_bytes DESC, path.key LIMIT 1
    OPTIONAL MATCH (class:Class:_Heapgraph {dump: $dump, name: path.label})
    OPTIONAL MATCH (site:Site:_Heapgraph {dump: $dump}) WHERE site.folded IS NULL
    WITH * ORDER BY site.bytes DESC LIMIT 1
    RETURN path.addresses[0] AS address, path.addresses AS addresses, class.name AS class, site.label AS site,
           [key IN [path.key] WHERE key IS NOT NULL] AS keys, [coalesce(class.name, 'String')] AS classes,
           split(dump.tags[0], '=')[0] AS tag
"""
_PLACEHOLDERS: dict[str, Any] = {
    "address": "0x0",
    "addresses": [],
    "ancestor": "Exception",
    "bool": False,
    "class": "String",
    "dump": "heap",
    "dumps": ["1", "2", "3"],
    "float": 0.0,
    "int": 0,
    "list": [],
    "site": "app.rb:1",
    "str": "Object",
    "tag": "host",
}


def describe_queries(name: str | None = None, progress: Progress | None = None) -> Rows:
    """The header of the query `name`, or of every query."""
    return Rows(
        [
            {
                "name": query.name,
                "topic": query.topic,
                "question": query.question,
                "parameters": [asdict(parameter) for parameter in query.parameters],
                "needs": sorted(query.needs),
                "returns": list(query.returns),
                "caveats": list(query.caveats),
            }
            for query in (
                [catalog.find(name)] if name else catalog.all_queries((progress or Progress()).warn)
            )
        ]
    )


def query_file(name: str) -> str:
    """The query as a file to copy and change, with its `$parameters` in place."""
    query = catalog.find(name)
    return f"{query.header}\n{query.cypher}"


def query_source(store: Store, name: str, dumps: Sequence[DumpReference], given: Mapping[str, Any]) -> str:
    """The query with its header, and with the values written in. Examples stand in for those not given."""
    query = catalog.find(name)
    examples = Examples(store, dumps)
    cypher = examples.runnable(query, given)
    if examples.used:
        store.progress.note(
            f"It has an example for {' and '.join(sorted(examples.used))}. Choose with -p KEY=VALUE."
        )
    return f"{query.header}\n{cypher}"


class Examples:
    """Values with which a query has something to show, from `dumps` or else from the dump loaded last."""

    def __init__(self, store: Store, dumps: Sequence[DumpReference] = ()) -> None:
        self._store = store
        store.use_server()
        self.given = [StoredDump.find(store, dump).in_server() for dump in dumps]
        self.used: set[str] = set()  # the parameters that got an example

    def runnable(self, query: Query, given: Mapping[str, Any]) -> str:
        """Loads the objects of the dumps if the query needs them."""
        slots = [each for each in query.parameters if each.type in ("dump", "dumps")]
        has_dumps = bool(self.given) or any(slot.name in given for slot in slots)
        if has_dumps:
            values, labels = query_arguments(self._store, query, tuple(self.given), given)
        else:
            values = {**given, **self._dump_values(query, [slot for slot in slots if slot.required])}
            labels = {dump.name: dump.label for dump in self.series} if slots else {}
        has_lookups = any(each.type in CHECKED_TYPES and each.name in given for each in query.parameters)
        if has_dumps or (has_lookups and _has_store(self._store)):
            # Dumps that stand in as examples need not be a series.
            checked = query if has_dumps else replace(query, needs=query.needs - {"identity"})
            bound = {each.name: each.convert(values.get(each.name)) for each in query.parameters}
            check(self._store.database, checked, bound, labels)
        if missing := [
            each
            for each in query.parameters
            if each.required and each.name not in values and each not in slots
        ]:
            found = self._found_in(values.get(slots[-1].name) if slots else None)
            for each in missing:
                values[each.name] = found.get(each.name) or found.get(each.type) or _PLACEHOLDERS[each.type]
            self.used |= {each.name for each in missing}
        for slot in slots:
            values.setdefault(slot.name, _PLACEHOLDERS[slot.type] if slot.required else None)
        return runner.pasteable(query, values)

    @cached_property
    def series(self) -> list[StoredDump]:
        """The dumps given, or the one loaded last after the earlier ones of its process."""
        if self.given:
            return self.given
        try:
            last = StoredDump.find(self._store) if _has_store(self._store) else None
        except NotFoundError:
            last = None
        if last is None:
            self._store.progress.warn("You have loaded no dump, so names and addresses are placeholders.")
            return []
        allowed = (
            StoredDump(self._store, info) for info in self._store.dumps() if self._store.guard.allows(info)
        )
        alike = (dump for dump in allowed if dump.info.lineage == last.info.lineage)
        earlier = {_age(dump): dump for dump in alike if _age(dump) < _age(last)}
        return [*(earlier[age] for age in sorted(earlier)), last][-_SERIES:]

    def _dump_values(self, query: Query, slots: list[Parameter]) -> dict[str, Any]:
        if not slots or not self.series:
            return {}
        # If the query takes more dumps than there are, the oldest is repeated.
        padded = [self.series[0]] * len(slots) + self.series
        values = {}
        for slot, dump in zip(slots, padded[-len(slots) :], strict=True):
            used = self.series if slot.type == "dumps" else [dump]
            for each in used:
                try:
                    each.require(*query.needs)
                except DumpError as error:
                    self._store.progress.warn(f"Some queries will find nothing. {error.message}")
            values[slot.name] = [each.name for each in used] if slot.type == "dumps" else dump.name
        return values

    def _found_in(self, dumps: str | list[str] | None) -> Mapping[str, Any]:
        names = [dumps] if isinstance(dumps, str) else dumps or [dump.name for dump in self.series]
        return self._store.database.read(_EXAMPLES, {"dump": names[-1]})[0] if names else {}


def _age(dump: StoredDump) -> tuple[int, str]:
    """Equal for two loads of one traced heap, such as a plain and a redacted one."""
    generation = dump.info.max_generation
    return (-1, dump.info.modified_at or "") if generation is None else (generation, "")


def _has_store(store: Store) -> bool:
    """Printing a query is no reason to download Neo4j."""
    from heapgraph.api.server import server_status

    return store.address is not None or server_status().store_bytes > 0 or store.has_pending_dumps()
