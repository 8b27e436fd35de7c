"""The top of a dump's dominator tree, from the outline."""

from dataclasses import dataclass

from heapgraph.api.stored import StoredDump
from heapgraph.common.rows import Row

_COPIED = ("label", "address", "objects", "bytes", "retained_objects", "retained_bytes")


@dataclass(frozen=True)
class DominatorTree:
    dump: str
    bytes: int  # reachable
    groups: list[Row]  # largest first; `parent` is an index into this list


def dominator_tree(dump: StoredDump, limit: int = 80) -> DominatorTree:
    rows = dump.query("dominator-tree", limit=limit)
    position = {row["branch"].element_id: index for index, row in enumerate(rows)}
    groups = [
        {
            **{name: row["branch"].get(name) for name in _COPIED},
            "folded": row["branch"].get("folded", False),
            "parent": position[row["parent"].element_id] if row["parent"] else None,
        }
        for row in rows
    ]
    return DominatorTree(dump.label, dump.info.reachable_bytes, groups)
