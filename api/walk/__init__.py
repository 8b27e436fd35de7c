"""Answers `walk`: the graph of what refers to some objects, up to classes and GC roots."""

import os

from heapgraph.api.stored import StoredDump
from heapgraph.api.walk import merging
from heapgraph.api.walk.result import Walk, WalkEdge, WalkNode
from heapgraph.api.walk.search import ReferrerSearch
from heapgraph.api.walk.starts import Starts, listed_objects, named_objects, new_objects
from heapgraph.common.arguments import check_walk_start
from heapgraph.common.errors import NotFoundError
from heapgraph.common.rows import Row

__all__ = ["Walk", "WalkEdge", "WalkNode", "walk"]

_MAX_START_GROUPS = 2000


def walk(
    dump: StoredDump,
    *,
    address: str | int | None = None,
    since: StoredDump | None = None,
    objects: str | os.PathLike[str] | None = None,
    all_types: bool = False,
    limit: int = 80,
) -> Walk:
    """Start from the objects that `address` names, from what is new `since` another dump, or from a file of dump lines.

    Of the last two, strings, arrays, hashes and DATA count only with `all_types`. `limit` is in nodes.
    """
    check_walk_start(address, since, objects)
    dump.require("roots")
    if address is not None:
        starts = named_objects(dump, address)
    else:
        starts = new_objects(dump, since) if since else listed_objects(objects or "")
        starts.narrow(all_types)
    search = ReferrerSearch(dump, limit)
    rows = _start_rows(dump, starts)
    with dump.store.progress.step("Following referrers"):
        search.run(rows)
    groups = list(search.groups.values())
    merged = merging.merge([group for group in groups if group.is_start])
    merged, back_references = merging.drop_back_references(merged)
    chosen = merging.choose(merged, limit)
    nodes, edges = merging.describe(chosen, groups)
    left_out = starts.left_out + _left_out(search, set(merged) - set(chosen), back_references)
    return Walk(dump.label, starts.description, starts.estimate, nodes, edges, left_out)


def _start_rows(dump: StoredDump, starts: Starts) -> list[Row]:
    rows = dump.look_up("walk-starts", addresses=sorted(starts.types), limit=len(starts.types))
    for row in rows:
        # A file from another dump may name a slot that something else has taken since.
        pairs = zip(row["addresses"], row["retained"], strict=True)
        same = {address: size for address, size in pairs if starts.types[address] in (None, *row["types"])}
        row["addresses"], row["retained"] = list(same), list(same.values())
    found = [row for row in rows if row["addresses"]]
    if starts.types and not found:
        raise NotFoundError(
            f"The dump {dump.label} has none of {starts.description}.",
            "Addresses belong to one dump: name the dump that the lines came from.",
        )
    if missing := len(starts.types) - _objects(found):
        starts.left_out.append(f"As starting points: {missing:,} that {dump.label} does not have.")
    if rare := _objects(found[_MAX_START_GROUPS:]):
        starts.left_out.append(f"As starting points: {rare:,} on the rarest owner paths.")
    return found[:_MAX_START_GROUPS]


def _objects(rows: list[Row]) -> int:
    return sum(len(row["addresses"]) for row in rows)


def _left_out(search: ReferrerSearch, dropped: set[merging.Merged], back_references: int) -> list[str]:
    groups = search.groups.values()
    counts = {
        "Nodes beyond --limit: {}.": len(dropped),
        "Starting points in those nodes: {}.": sum(node.count for node in dropped if node.main.is_start),
        "References that were not looked at, to bound the work: {}.": sum(group.unlisted for group in groups),
        "Objects that were counted but not followed, to bound the work: {}.": search.unfollowed_objects,
        "Links skipped in a long chain, and what else refers to them: {}.": max(
            (link.skipped for group in groups for link in group.holders.values()), default=0
        ),
        "Edges from what only their own target keeps alive: {}.": back_references,
        "References from VM caches, stack scans and garbage: {}.": search.weak_references,
    }
    return [sentence.format(f"{count:,}") for sentence, count in counts.items() if count]
