"""Compares the owner paths of two dumps, although each dump folds away other small ones.

The later dump's paths are the bins. Every byte of both dumps goes into exactly one, so that the
changes add up to the change of the whole heap.
"""

from collections import Counter, defaultdict

from heapgraph.api.flamegraphs.frames import GrowthFrame
from heapgraph.api.stored import StoredDump
from heapgraph.common.rows import Row

UNDER_THRESHOLD = "(under the threshold)"
Stack = tuple[str, ...]


class _Outline:
    def __init__(self, dump: StoredDump) -> None:
        rows = dump.query("owner-stacks")
        self.threshold: int = dump.info.path_threshold_bytes
        self.paths = {row["key"]: row for row in rows if not row["folded"]}  # parents first
        self.rests = {row["parent"]: row for row in rows if row["folded"]}
        if top := self.rests.get(None):
            top["bytes"] -= sum(row["bytes"] for row in rows) - dump.info.reachable_bytes
        self.folded_objects: Counter[str] = Counter()
        self.folded_bytes: Counter[str] = Counter()  # with all that lies under the path
        for rest in self.rests.values():
            for at, key in enumerate(rest["folded_keys"] or []):
                self.folded_objects[key] = rest["folded_objects"][at]
                self.folded_bytes[key] = rest["folded_bytes"][at]
        self.children: dict[str | None, list[str]] = defaultdict(list)
        for key, row in self.paths.items():
            self.children[row["parent"]].append(key)

    def nearest_shared(self, key: str | None, other: "_Outline") -> str | None:
        """The path itself or its nearest ancestor that both outlines list. None stands for the top."""
        while key is not None and key not in other.paths:
            key = self.paths[key]["parent"]
        return key

    def rest_of(self, key: str | None) -> Stack:
        return (*(self.paths[key]["stack"] if key else ()), UNDER_THRESHOLD)


def changes(earlier: StoredDump, later: StoredDump) -> list[GrowthFrame]:
    """A frame for every bin, also for those that shrank or stayed."""
    before, after = _Outline(earlier), _Outline(later)
    objects: Counter[Stack] = Counter()
    sizes: Counter[Stack] = Counter()
    estimated: set[Stack] = set()

    def add(stack: Stack, count: int, size: int) -> None:
        objects[stack] += count
        sizes[stack] += size

    for outline, other, sign in ((before, after, -1), (after, before, 1)):
        for key, row in outline.paths.items():
            shared = outline.nearest_shared(key, other)
            stack = tuple(row["stack"]) if shared == key else outline.rest_of(shared)
            add(stack, sign * row["objects"], sign * row["bytes"])
        for parent, row in outline.rests.items():
            stack = outline.rest_of(outline.nearest_shared(parent, other))
            add(stack, sign * row["objects"], sign * row["bytes"])

    # A path that only the later dump lists was counted under the threshold above. Move it to its own bin.
    for key, row in after.paths.items():
        if key in before.paths or not row["objects"]:  # a root has no objects, and so no earlier figure
            continue
        shared = after.nearest_shared(key, before)
        count, size, is_estimate = _gain(row, before.rests.get(shared), before, after)
        add(tuple(row["stack"]), count, size)
        add(after.rest_of(shared), -count, -size)
        if is_estimate:
            estimated |= {tuple(row["stack"]), after.rest_of(shared)}
    return [GrowthFrame(list(stack), objects[stack], sizes[stack], stack in estimated) for stack in sizes]


def _gain(path: Row, earlier_rest: Row | None, before: _Outline, after: _Outline) -> tuple[int, int, bool]:
    """Objects and bytes gained by a path that was folded or absent, with the small paths under it."""
    key = path["key"]
    rest = after.rests.get(key, {"objects": 0, "bytes": 0, "folded_keys": []})
    count, size = path["objects"] + rest["objects"], path["bytes"] + rest["bytes"]
    if earlier_rest is None:
        return count, size, False
    if earlier_rest["folded_keys"] is None:
        # Too many paths were folded to list them, so assume that it was as large as it can have been.
        new_share = 1 - min(before.threshold, earlier_rest["bytes"], size) / max(size, 1)
        return round(count * new_share), round(size * new_share), True
    count -= sum(before.folded_objects[each] for each in (key, *(rest["folded_keys"] or ())))
    size -= before.folded_bytes[key] - sum(before.folded_bytes[child] for child in after.children[key])
    return count, size, rest["folded_keys"] is None
