"""The retainer graph of `walk`."""

from heapgraph import Walk
from heapgraph.cli.render.pictures.model import Arrow, Box, Picture
from heapgraph.cli.render.walk import edge_words, node_address, node_name, node_remarks, walk_title
from heapgraph.cli.render.words import quoted


def walk_picture(walk: Walk) -> Picture:
    picture = Picture(walk_title(walk), measure="retained bytes, along the black arrows")
    if walk.left_out:
        picture.notes.append(f"Left out. {' '.join(walk.left_out)}")
    main = _main_nodes(walk)
    for node in walk.nodes:
        detail = quoted(node.detail, 40) if node.detail else ""
        lines = [node_name(node), detail, node_address(node), *node_remarks(node)]
        # Roots and side holders get no weight, so that they do not draw the eye from the main path.
        weight = None if node.kind == "root" else (node.retained_bytes if node.id in main else 0)
        picture.boxes[node.id] = Box(lines, weight, node.kind if node.count == 1 else "group", node.is_start)
    for edge in walk.edges:
        is_main = edge.owner and edge.target in main
        arrow = Arrow(tuple(edge_words(edge)), edge.hidden > 0, edge.fallback, is_main)
        picture.arrows[edge.source, edge.target] = arrow
    return picture


def _main_nodes(walk: Walk) -> set[str]:
    """The starting points, their owners, and so on."""
    main = {node.id for node in walk.nodes if node.is_start}
    while owners := {edge.source for edge in walk.edges if edge.owner and edge.target in main} - main:
        main |= owners
    return main
