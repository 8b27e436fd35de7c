"""Lays a flamegraph out. The picture is whole without its script, which adds zoom and search."""

import heapq
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from heapgraph.api.flamegraphs import Flamegraph
from heapgraph.api.flamegraphs.frames import RetainedFrame
from heapgraph.cli.render.flamegraph import words
from heapgraph.cli.render.report.templates import markup_template
from heapgraph.cli.render.words import short_site

_MOST_BOXES = 2500
_LONGEST_NAME = 160
_ROW = 22
_SLIVER = 0.002  # of the width; rows that have only narrower boxes appear on zooming in
CORE_CLASSES = ("Array", "Hash", "String", "Symbol", "Set", "Proc", "Class", "Module", "Object", "Regexp")


class Box(NamedTuple):
    name: str
    depth: int
    start: int
    weight: int
    kind: str
    address: str | None


def assets() -> tuple[Markup, Markup]:
    """The style sheet and the script, which serve every flamegraph in a document."""
    folder = Path(__file__).parent
    style, script = (Markup((folder / f"flamegraph.{kind}").read_text("utf-8")) for kind in ("css", "js"))
    return style, script


def as_svg(graph: Flamegraph) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + str(picture(graph, standalone=True))


def picture(graph: Flamegraph, marked: Collection[str] = (), standalone: bool = False) -> Markup:
    """Frames with a name in `marked` stand out. Unless it is `standalone`, the page provides `assets`."""
    boxes, left_out = _boxes(graph, marked)
    caveats = words.caveats(graph)
    if left_out:
        caveats.append(f"The {left_out:,} smallest frames count towards their parents, but are not drawn.")
    rows = 1 + max(box.depth for box in boxes if box.weight >= _SLIVER * graph.total)
    rendered = markup_template("flamegraph/flamegraph.svg.j2").render(
        graph=graph,
        boxes=boxes,
        title=words.title(graph),
        caveats=caveats,
        amount=words.amount,
        row=_ROW,
        rows=rows,
        sliver=_SLIVER,
        marked=marked,
        assets=assets() if standalone else None,
    )
    return Markup(rendered)


def _boxes(graph: Flamegraph, marked: Collection[str]) -> tuple[list[Box], int]:
    """Parents first, and the heaviest sibling on the left. Also return how many are too small to draw."""
    weights = Counter[tuple[str, ...]]()
    addresses = {}
    for frame in graph.frames:
        for depth in range(1, len(frame.stack) + 1):
            weights[tuple(frame.stack[:depth])] += frame.weight(graph.unit)
        if isinstance(frame, RetainedFrame):
            addresses[tuple(frame.stack)] = frame.address
    drawn = heapq.nsmallest(_MOST_BOXES, weights, key=lambda stack: (-weights[stack], len(stack), stack))
    boxes = [Box("(all)", 0, 0, graph.total, "vm", None)]
    next_start: dict[tuple[str, ...], int] = {(): 0}
    for stack in drawn:
        start = next_start[stack] = next_start[stack[:-1]]
        next_start[stack[:-1]] += weights[stack]
        name = short_site(stack[-1]) if graph.of == "allocated" and len(stack) == 1 else stack[-1]
        kind = "marked" if name in marked else _kind(name)
        shown = name if len(name) <= _LONGEST_NAME else "…" + name[-_LONGEST_NAME:]
        boxes.append(Box(shown, len(stack), start, weights[stack], kind, addresses.get(stack)))
    return boxes, len(weights) - len(drawn)


def _kind(name: str) -> str:
    return "vm" if name.startswith("(") else "core" if name in CORE_CLASSES else "named"
