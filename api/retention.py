"""Answers `why`: the paths that keep an object, or the instances of a class, alive."""

from dataclasses import dataclass
from typing import ClassVar

from heapgraph.api.object_names import Resolver
from heapgraph.api.stored import StoredDump
from heapgraph.common.notation import UNREACHABLE, Hop, path_text
from heapgraph.common.rows import Node, Path, Row


@dataclass(frozen=True)
class Step:
    address: str | None  # None for a GC root
    class_name: str
    via: str | None  # the name of the edge that leads here, where the dump proves it
    label: str  # a class's own name; otherwise `class_name`
    retained_bytes: int
    length: int | None
    detail: str | None  # a string's value or a block's label
    is_container: bool
    is_storage: bool  # an invisible part of the step before
    skipped: int  # links of a long chain that are left out before this step


@dataclass(frozen=True)
class RetentionPath:
    text: str
    count: int  # of the instances that are held this way
    bytes: int
    reachable: bool
    steps: list[Step]


@dataclass(frozen=True)
class Retention:
    MAX_OTHER_REFERRERS: ClassVar = 5

    target: str
    class_name: str
    dump: str
    objects: int
    retained_bytes: int
    retained_objects: int
    paths: list[RetentionPath]
    other_objects: int  # on the paths beyond the limit
    other_referrers: list[Row]  # what else holds the object at the end of the first path


def explain_retention(dump: StoredDump, target: str | int, limit: int) -> Retention:
    dump.require("roots")
    found = Resolver(dump).one_or_class(target)
    if isinstance(found, str):
        return _of_object(dump, found)
    totals = found.totals
    rows = dump.look_up("class-paths", limit=limit, **{"class": totals["class"]})
    paths = [retention_path(row["path"], row["objects"], row["bytes"]) for row in rows]
    return Retention(
        target=totals["class"],
        class_name=totals["class"],
        dump=dump.label,
        objects=totals["objects"],
        retained_bytes=totals["retained_bytes"],
        retained_objects=totals["retained_objects"],
        paths=paths,
        other_objects=totals["objects"] - sum(path.count for path in paths),
        other_referrers=_other_referrers(dump, paths[0]) if paths else [],
    )


def find_object(dump: StoredDump, address: str | int) -> Row:
    return dump.look_up("object", address=address)[0]  # the runner refuses an address that is not there


def retention_path(path: Path, count: int, size: int) -> RetentionPath:
    """From a path of objects as a query returns it, holder first."""
    nodes: list[Node] = path["nodes"]
    edges: list[Row] = [{}, *path["relationships"]]
    steps = [_step(node, edge) for node, edge in zip(nodes, edges, strict=True)]
    hops = [Hop(s.label, s.via, s.address is None, s.is_container, s.is_storage, s.skipped) for s in steps]
    if not nodes[0].get("reachable", True):
        hops.insert(0, Hop(UNREACHABLE, is_root=True))
    return RetentionPath(path_text(hops), count, size, nodes[-1].get("reachable", True), steps)


def _of_object(dump: StoredDump, address: str | int) -> Retention:
    found = find_object(dump, address)["object"]
    paths = [
        retention_path(row["path"], 1, found["bytes"]) for row in dump.look_up("owner-path", address=address)
    ]
    return Retention(
        target=found["address"],
        class_name=found["class"],
        dump=dump.label,
        objects=1,
        retained_bytes=found["retained_bytes"],
        retained_objects=found["retained_objects"],
        paths=paths,
        other_objects=0,
        other_referrers=_other_referrers(dump, paths[0]) if paths else [],
    )


def _other_referrers(dump: StoredDump, path: RetentionPath) -> list[Row]:
    """Cutting the path frees nothing while these remain."""
    rows = dump.look_up("other-holders", address=path.steps[-1].address, limit=Retention.MAX_OTHER_REFERRERS)
    return [{**row, "path": retention_path(row["path"], 1, 0).text} for row in rows]


def _step(node: Node, edge: Row) -> Step:
    return Step(
        address=node.get("address"),
        class_name=node.get("class", node["label"]),
        via=edge.get("name"),
        label=node["label"],
        retained_bytes=node["retained_bytes"],
        length=node.get("length"),
        detail=node.get("value", node.get("block")),
        is_container=node.get("type") in ("ARRAY", "HASH"),
        is_storage=node.get("storage", False),
        skipped=edge.get("skipped", 0),
    )
