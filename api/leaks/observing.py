"""Fetches what the verdict weighs: paths and holders from the graph, and their objects from the tables."""

from collections.abc import Sequence
from itertools import chain

from heapgraph.api.stored import StoredDump, query_series, tables_of
from heapgraph.common.rows import Row
from heapgraph.common.survival import Survival
from heapgraph.diagnosis.growth.detection import Growth
from heapgraph.diagnosis.growth.observations import (
    DumpFigures,
    HolderSnapshot,
    Observations,
    PathHistory,
    PathSite,
)
from heapgraph.diagnosis.reasons import NoIdentity

_ALL_ROWS = 100_000_000  # a row that a limit cut off would be a leak missed in silence


def observe(
    dumps: Sequence[StoredDump], keys: list[str] | None = None, times: Sequence[float] | None = None
) -> Observations:
    """The paths that changed or, with `keys`, those and all under them."""
    names = [dump.label for dump in dumps]
    rows = query_series("path-changes", *dumps, keys=keys, limit=_ALL_ROWS)
    unrecorded = [_fill_in_folded(dump, at, rows) for at, dump in enumerate(dumps[:-1])]
    paths = [_path(row, [at for at, keys in enumerate(unrecorded) if row["key"] in keys]) for row in rows]
    holdings = query_series("path-holders", *dumps, keys=[path.key for path in paths], limit=_ALL_ROWS)
    classes = sorted({path.class_name for path in paths if path.new_objects > 0})
    totals = query_series("class-history", *dumps, classes=classes, limit=_ALL_ROWS)
    return Observations(
        dumps=[
            DumpFigures(
                dump.label,
                dump.info.used_bytes,
                dump.info.allocated_objects,
                dump.info.path_threshold_bytes,
                dump.info.reachable_objects,
                times[at] if times else None,
                dump.info.partial,
                dump.info.has_lost_records,
            )
            for at, dump in enumerate(dumps)
        ],
        paths=paths,
        holdings=[_holding(row, names.index(row["dump"])) for row in holdings],
        class_counts={row["class"]: row["counts"] for row in totals},
    )


def follow_growth(
    dumps: Sequence[StoredDump], growths: list[Growth]
) -> tuple[dict[str, Survival], NoIdentity | None]:
    """The survival of each growth by its name or, where objects cannot be followed, the reason."""
    if not growths:
        return {}, None
    if not all(dump.info.stable_addresses for dump in dumps):
        return {}, "runtime"
    if not (tables := tables_of(dumps)):
        return {}, "no tables"
    from heapgraph.loader.analysis.identity import Snapshot
    from heapgraph.loader.analysis.survival import FollowedPath, follow

    snapshots = [Snapshot(each, dump.info) for each, dump in zip(tables, dumps, strict=True)]
    wanted = [
        FollowedPath(
            growth.entry.examples,
            growth.grows_by == "size",
            max(growth.holders, key=lambda holder: holder.objects or holder.length or 0).address,
        )
        for growth in growths
    ]
    found = zip(growths, follow(snapshots, wanted), strict=True)
    survivals = {growth.name: survival for growth, survival in found if survival}
    return survivals, "compacted" if len(survivals) < len(growths) else None


def _fill_in_folded(dump: StoredDump, at: int, rows: list[Row]) -> set[str]:
    """Put in the figures of paths that were too small for this outline. Return those that stay unknown."""
    absent = {row["key"]: row for row in rows if row["examples"][at] is None and not row["bytes"][at]}
    folded = dump.query("folded-paths", limit=_ALL_ROWS) if absent else []
    listed = (
        zip(each["keys"], each["counts"], each["bytes"], strict=True) for each in folded if each["keys"]
    )
    for key, count, size in chain.from_iterable(listed):
        if row := absent.pop(key, None):
            row["counts"][at] = count
            row["bytes"][at] = row["used_bytes"][at] = row["own_bytes"][at] = size
    return set(absent) if any(each["keys"] is None for each in folded) else set()


def _path(row: Row, unrecorded: list[int]) -> PathHistory:
    fields = {name: value for name, value in row.items() if name not in ("class", "sites", "shared_with")}
    return PathHistory(
        **fields,
        class_name=row["class"],
        sites=[PathSite(**site) for site in row["sites"]],
        shared_with=dict(row["shared_with"]),
        unrecorded=unrecorded,
    )


def _holding(row: Row, dump: int) -> HolderSnapshot:
    fields = {name: value for name, value in row.items() if name not in ("class", "dump", "objects")}
    return HolderSnapshot(**fields, class_name=row["class"], dump=dump)
