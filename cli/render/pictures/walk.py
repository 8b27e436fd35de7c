"""The retainer graph of `walk`."""

from heapgraph.api.walk import Walk
from heapgraph.cli.render.pictures.model import Arrow, Box, Picture
from heapgraph.cli.render.walk import edge_words, node_address, node_name, node_remarks, walk_title
from heapgraph.cli.render.words import quoted


def walk_picture(walk: Walk) -> Picture:
    picture = Picture(walk_title(walk), notes=[f"Left out. {' '.join(walk.left_out)}"] * bool(walk.left_out))
    for node in walk.nodes:
        detail = quoted(node.detail, 40) if node.detail else ""
        lines = [node_name(node), detail, node_address(node), *node_remarks(node)]
        kind = node.kind if node.count == 1 else "group"
        # A root retains nearly everything, and would leave little of the scale to the rest.
        weight = None if node.kind == "root" else node.retained_bytes
        picture.boxes[node.id] = Box(lines, weight, kind, node.is_start)
    explained = {node.id for node in walk.nodes if node.is_start}
    while (
        owners := {edge.source for edge in walk.edges if edge.owner and edge.target in explained} - explained
    ):
        explained |= owners
    for edge in walk.edges:
        picture.arrows[edge.source, edge.target] = Arrow(
            tuple(edge_words(edge)), edge.hidden > 0, edge.fallback, edge.owner and edge.target in explained
        )
    return picture
