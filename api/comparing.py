"""Follows objects from dump to dump without waiting for them to be written."""

from typing import Any

from heapgraph.api.stored import StoredDump, query_series
from heapgraph.common.rows import Rows
from heapgraph.queries import catalog, runner
from heapgraph.queries.checks import check


def compare_objects(name: str, *dumps: StoredDump, **parameters: Any) -> Rows:
    """The rows of `object-turnover` or, given what that says of `compacted`, of a query that lists objects."""
    from heapgraph.loader.analysis.identity import Snapshot
    from heapgraph.loader.lookups import COMPARISONS

    snapshots = [Snapshot(dump.table_graph.tables, dump.info) for dump in dumps if dump.table_graph]
    if len(snapshots) < len(dumps):
        return query_series(name, *dumps, **parameters)
    query = catalog.find(name)
    slots = [parameter.name for parameter in query.parameters if parameter.type == "dump"]
    values = runner.bind(
        query, {slot: dump.name for slot, dump in zip(slots, dumps, strict=True)} | parameters
    )
    check(dumps[0].store.database, query, values, {dump.name: dump.label for dump in dumps})
    return Rows(COMPARISONS[name](snapshots, values), list(query.returns))
