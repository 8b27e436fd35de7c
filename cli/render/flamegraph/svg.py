"""Lays a flamegraph out. The picture is whole without its script, which adds zoom and search."""

import heapq
import re
import textwrap
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from heapgraph import Flamegraph
from heapgraph.api.flamegraphs.frames import RetainedFrame
from heapgraph.cli.render.flamegraph import words
from heapgraph.cli.render.flamegraph.places import place_of
from heapgraph.cli.render.templates import markup_template
from heapgraph.cli.render.words import short_site
from heapgraph.common.notation import ARROW

_MAX_BOXES = 2500
_MAX_SEARCHABLE = 10_000
_MAX_NAME_LENGTH = 160
_SEPARATOR = "|"  # of the names that are searched for inside one frame
_ROW = 22
_PHONE_CHARACTERS = 52
_SLIVER = 0.002  # of the width; rows that have only narrower boxes appear on zooming in
_MIN_GROUPED = 5
_CONSTANT = re.compile(r"^(?P<kind>class|module) (?P<name>(?P<namespace>\w+).*)")
CORE_CLASSES = ("Array", "Hash", "String", "Symbol", "Set", "Proc", "Class", "Module", "Object", "Regexp")


class FrameBox(NamedTuple):
    name: str
    title: str  # has more room
    depth: int
    start: int
    weight: int
    kind: str
    address: str | None
    parent: int  # its position among the boxes
    # For the search: the name as other answers write it, and those of the frames below that are too small.
    full_name: str
    undrawn: dict[str, None]


def assets() -> tuple[Markup, Markup]:
    """The style sheet and the script, which serve every flamegraph in a document."""
    folder = Path(__file__).parent
    style, *scripts = (
        (folder / name).read_text("utf-8") for name in ("flamegraph.css", "search.js", "flamegraph.js")
    )
    return Markup(style), Markup("".join(scripts))


def as_svg(graph: Flamegraph) -> str:
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + str(picture(graph, standalone=True))


def picture(graph: Flamegraph, marked: Collection[str] = (), standalone: bool = False) -> Markup:
    """Frames whose name or path is `marked` stand out. Unless `standalone`, the page provides `assets`."""
    boxes, left_out = _boxes(graph, marked)
    caveats = words.caveats(graph)
    if left_out:
        caveats.append(f"The {left_out:,} smallest frames count towards their parents, but are not drawn.")
    if standalone:  # SVG text does not wrap by itself
        caveats = [line for caveat in caveats for line in textwrap.wrap(caveat, _PHONE_CHARACTERS)]
    rows = 1 + max(box.depth for box in boxes if box.weight >= _SLIVER * graph.total)
    rendered = markup_template("flamegraph/flamegraph.svg.j2").render(
        graph=graph,
        boxes=boxes,
        title=words.title(graph),
        caveats=caveats,
        amount=words.amount,
        of_what=words.whole(graph),
        no_match=words.no_match(graph),
        core_classes=CORE_CLASSES,
        separator=_SEPARATOR,
        row=_ROW,
        rows=rows,
        sliver=_SLIVER,
        marked=marked,
        assets=assets() if standalone else None,
    )
    return Markup(rendered)


def _boxes(graph: Flamegraph, marked: Collection[str]) -> tuple[list[FrameBox], int]:
    """Parents first, and the heaviest sibling on the left. Also return how many are too small to draw."""
    weights = Counter[tuple[str, ...]]()
    addresses, summed = {}, {}
    for frame, stack in zip(graph.frames, _by_namespace(graph), strict=True):
        for depth in range(1, len(stack) + 1):
            weights[stack[:depth]] += frame.weight(graph.unit)
        if isinstance(frame, RetainedFrame):
            addresses[stack], summed[stack] = frame.address, frame.summed
    widest = heapq.nsmallest(_MAX_SEARCHABLE, weights, key=lambda stack: (-weights[stack], len(stack), stack))
    drawn = widest[:_MAX_BOXES]
    boxes = [FrameBox("(all)", "(all)", 0, 0, graph.total, "vm", None, 0, "(all)", {})]
    position = {stack: at for at, stack in enumerate([(), *drawn])}
    next_start: dict[tuple[str, ...], int] = {(): 0}
    for stack in drawn:
        start = next_start[stack] = next_start[stack[:-1]]
        next_start[stack[:-1]] += weights[stack]
        kind = "marked" if stack[-1] in marked or ARROW.join(stack) in marked else _kind(stack[-1])
        caption, title = map(_cut, _captions(stack[-1]))
        boxes.append(
            FrameBox(
                caption,
                title,
                len(stack),
                start,
                weights[stack],
                kind,
                addresses.get(stack),
                position[stack[:-1]],
                stack[-1],
                {},
            )
        )
    hidden = [(stack, [stack[-1]]) for stack in widest[_MAX_BOXES:]]
    for stack, names in [*hidden, *summed.items()]:
        nearest = next(stack[:depth] for depth in range(len(stack), -1, -1) if stack[:depth] in position)
        undrawn = boxes[position[nearest]].undrawn
        undrawn.update(dict.fromkeys(_CONSTANT.sub(r"\g<name>", name)[-_MAX_NAME_LENGTH:] for name in names))
    return boxes, len(weights) - len(drawn)


def _by_namespace(graph: Flamegraph) -> list[tuple[str, ...]]:
    """The frames' stacks. An application has thousands of classes in the top row, so they are grouped."""
    tops = {frame.stack[0] for frame in graph.frames}
    namespaces = {top: found["namespace"] for top in tops if (found := _CONSTANT.match(top))}
    members = Counter(namespaces.values())
    above = {top: (f"{name}::*",) for top, name in namespaces.items() if members[name] >= _MIN_GROUPED}
    return [(*above.get(frame.stack[0], ()), *frame.stack) for frame in graph.frames]


def _captions(name: str) -> tuple[str, str]:
    """For the box and for its details. A narrow box shows only the start, so the telling part goes first."""
    if place := place_of(name):
        return place.caption, short_site(name)
    caption = _CONSTANT.sub(r"\g<name> (\g<kind>)", name)
    return caption, caption


def _cut(text: str) -> str:
    return text[:_MAX_NAME_LENGTH] + ("…" if len(text) > _MAX_NAME_LENGTH else "")


def _kind(name: str) -> str:
    return "vm" if name.startswith("(") else "core" if name in CORE_CLASSES else "named"
