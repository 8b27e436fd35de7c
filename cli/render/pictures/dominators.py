"""The top of the dominator tree."""

from heapgraph import DominatorTree
from heapgraph.cli.render.pictures.model import Arrow, Box, Kind, Picture
from heapgraph.cli.render.words import counted, plural, size


def dominator_picture(tree: DominatorTree) -> Picture:
    picture = Picture(
        f"Dominator tree of {tree.dump}: {size(tree.bytes)} reachable",
        relation="An arrow leads to what only that box keeps alive; what several hold hangs higher up.",
        is_sideways=True,
    )
    for index, group in enumerate(tree.groups):
        label, objects, retained = group["label"], group["objects"], group["retained_bytes"]
        kind: Kind = "group" if objects > 1 else "object" if objects else "root"
        name, address = counted(objects or 1, label), group["address"] if objects == 1 else ""
        if group["parent"] is None:
            name = "all GC roots"
        elif group["folded"]:
            name = f"{plural(objects, 'object')} in small branches"
        elif label.startswith(("class ", "module ")):
            kind = "module"
        amount = f"{size(retained)} ({retained / max(tree.bytes, 1):.1%})"
        own = f", {size(group['bytes'])} own" if 0 < group["bytes"] < retained else ""
        # The top box is the whole heap. With a weight, it would make every other box look small.
        weight = None if group["parent"] is None or group["folded"] else retained
        picture.boxes[index] = Box([name, address, amount + own], weight, kind)
        if group["parent"] is not None:
            picture.arrows[group["parent"], index] = Arrow()
    if rest := tree.bytes - sum(group["bytes"] for group in tree.groups):
        least = size(tree.groups[-1]["retained_bytes"])
        picture.notes.append(
            f"Left out: {size(rest)} in branches of up to {least}, counted in their parents."
        )
    return picture
