"""Answers `diff`: what changed between dumps, in totals or object by object."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, get_args

from heapgraph.api.series import as_series
from heapgraph.api.store import Store
from heapgraph.api.stored import DumpReference, StoredDump, look_up, query_series
from heapgraph.common.errors import UsageError
from heapgraph.common.rows import Rows

DiffBy = Literal["class", "site", "path", "gem", "object"]


@dataclass(frozen=True)
class Turnover:
    """The objects of one interval."""

    before: str
    after: str
    new: int
    surviving: int
    freed: int
    traced: bool
    compacted: bool
    estimate: bool


@dataclass(frozen=True)
class Diff:
    by: DiffBy
    dumps: list[str]  # oldest first
    rows: Rows  # each says whether it is an `estimate`
    has_more: bool  # whether the limit cut the rows short
    warnings: list[str]
    threshold_bytes: int | None = None  # a figure that is None lies under this
    turnover: list[Turnover] = field(default_factory=list)  # by object only
    total_bytes: list[int] = field(default_factory=list)  # by gem only: of all gems, in each dump


def diff(
    store: Store,
    *dumps: DumpReference,
    by: DiffBy = "class",
    limit: int = 20,
    class_name: str | None = None,
) -> Diff:
    """What grew, most first. By object: what is new in the second dump and alive in the last."""
    if by not in get_args(DiffBy):
        raise UsageError(f"Cannot compare by {by}.", f"Choose from {', '.join(get_args(DiffBy))}.")
    if len(dumps) < 2 or (by == "object" and len(dumps) > 3):
        wanted = "two or three" if by == "object" else "two or more"
        raise UsageError(f"A diff by {by} takes {wanted} dumps, not {len(dumps)}.", "Give the oldest first.")
    if class_name and by != "object":
        raise UsageError(f"A diff by {by} cannot be narrowed to a class.", "Pass --by object.")
    if by != "object":
        store.use_server()
    series = as_series([StoredDump.find(store, dump) for dump in dumps])
    if by == "gem":
        # Deploys are different processes, and that is no cause for a warning here.
        return _by_gem(series.dumps, limit, series.warnings if series.is_one_process else [])
    names = [dump.label for dump in series.dumps]
    if by != "object":
        rows = query_series(f"{by}-growth", *series.dumps, limit=limit + 1)
        threshold = (
            None if by == "class" else max(getattr(d.info, f"{by}_threshold_bytes") for d in series.dumps)
        )
        return Diff(
            by, names, Rows(rows[:limit], rows.columns), len(rows) > limit, series.warnings, threshold
        )

    turnover = [
        Turnover(before.label, after.label, **look_up("object-turnover", before, after)[0])
        for before, after in pairwise(series.dumps)
    ]
    query = "new-objects" if len(names) == 2 else "kept-objects"
    compacted = any(each.compacted for each in turnover)
    rows = look_up(query, *series.dumps, limit=limit + 1, compacted=compacted, **{"class": class_name})
    warnings = series.warnings + list(dict.fromkeys(doubt for each in turnover for doubt in _doubts(each)))
    return Diff(by, names, Rows(rows[:limit], rows.columns), len(rows) > limit, warnings, turnover=turnover)


def _by_gem(dumps: list[StoredDump], limit: int, warnings: list[str]) -> Diff:
    rows = query_series("gem-growth", *dumps, limit=limit + 1)
    return Diff(
        "gem",
        [dump.label for dump in dumps],
        Rows(rows[:limit], rows.columns),
        len(rows) > limit,
        warnings,
        total_bytes=[dump.info.reachable_bytes for dump in dumps],
    )


def _doubts(interval: Turnover) -> list[str]:
    doubts = []
    between = f"between {interval.before} and {interval.after}"
    if not interval.traced:
        doubts.append(
            "This is an estimate: without allocation tracing from one dump to the next, a new object in the "
            "slot of an equal one is missed, and an object whose text has all changed counts as new. "
            "`--by class` is exact."
        )
    if interval.compacted and interval.traced:
        doubts.append(
            f"This is an estimate: old objects have new addresses {between}, as after compaction. "
            "Only GC generations tell new from old then, and up to Ruby 3.3 moved objects lose theirs."
        )
    elif interval.compacted:
        doubts.append(f"The heap seems to have been compacted {between}, so moved objects count as new.")
    return doubts
