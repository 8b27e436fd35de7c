"""The paths, nodes and relationships that any query returns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from heapgraph.cli.render.pictures.model import MAX_BOXES, Arrow, Box, Kind, Picture
from heapgraph.cli.render.words import counted, hidden, plural, quoted, size
from heapgraph.common.errors import UsageError
from heapgraph.common.rows import Node, Path, Relationship, Row

_HEAD_NODES, _TAIL_NODES = 8, 6
_MAX_ARROWS = 400  # beyond this, Graphviz takes minutes and nobody can follow them
_NOT_CLASSES = {"Site", "Generation", "Dump"}  # they count objects, but are not named after them
_HOLDING = ("REFERENCES", "OWNS", "HOLDS")


def rows_picture(rows: Sequence[Row]) -> Picture:
    parts = list(_graph_parts(rows))
    if rows and all(isinstance(part, Relationship) for part in parts):
        raise UsageError(
            "The query returns no path or node, so there is nothing to draw.",
            "Pass --format text, or return a path: MATCH path = (a)-->(b) RETURN path",
        )
    picture = Picture(f"{plural(len(rows), 'row')} of a query", measure="bytes")
    picture.relation = "An arrow without a type leads from a holder to what it holds."
    arrows: list[tuple[str, str, Arrow]] = []
    left_out: set[str] = set()
    for part in parts:
        if isinstance(part, Relationship):
            arrows.append(_arrow(part))
            continue
        nodes, steps = _shortened(part) if isinstance(part, Path) else ([part], [])
        new = {node.element_id: node for node in nodes if node.element_id not in picture.boxes}
        # A path is drawn whole or not at all: half a path would look as if nothing held it.
        if len(picture.boxes) + len(new) > MAX_BOXES:
            left_out |= new.keys()
        else:
            picture.boxes |= {key: _box(node) for key, node in new.items()}
            arrows += steps
    for start, end, arrow in arrows:
        if start in picture.boxes and end in picture.boxes:
            known = picture.arrows.get((start, end), arrow)
            lines = tuple(dict.fromkeys(filter(None, known.lines + arrow.lines)))
            picture.arrows[start, end] = known._replace(lines=lines if len(lines) < 4 else (*lines[:3], "…"))
    if missing := len(left_out - picture.boxes.keys()):
        picture.notes.append(f"Left out: {plural(missing, 'node')} of the later rows.")
    if extra := len(list(picture.arrows)[_MAX_ARROWS:]):
        picture.arrows = dict(list(picture.arrows.items())[:_MAX_ARROWS])
        picture.notes.append(f"Left out: {plural(extra, 'relationship')} of the later rows.")
    return picture


def _graph_parts(values: Iterable[Any]) -> Iterator[Path | Node | Relationship]:
    for value in values:
        if isinstance(value, Path | Node | Relationship):
            yield value
        elif isinstance(value, dict | list):
            yield from _graph_parts(value.values() if isinstance(value, dict) else value)


def _shortened(path: Path) -> tuple[list[Node], list[tuple[str, str, Arrow]]]:
    nodes, edges = path["nodes"], path["relationships"]
    if len(nodes) <= 2 * (_HEAD_NODES + _TAIL_NODES):
        return nodes, [*map(_arrow, edges)]
    head, tail = nodes[:_HEAD_NODES], nodes[-_TAIL_NODES:]
    middle = edges[_HEAD_NODES - 1 : 1 - _TAIL_NODES]
    steps = len(middle) - 1 + sum(edge.get("skipped", 0) for edge in middle)
    ends = [head[-1].element_id, tail[0].element_id]
    start, end = ends if middle[0].start == ends[0] else ends[::-1]
    shown = [*map(_arrow, edges[: _HEAD_NODES - 1] + edges[1 - _TAIL_NODES :])]
    return head + tail, [*shown, (start, end, Arrow((hidden(steps),), is_indirect=True))]


def _arrow(edge: Relationship) -> tuple[str, str, Arrow]:
    skipped = edge.get("skipped", 0)
    name = edge.get("name", "" if edge["type"] in _HOLDING else edge["type"])
    return edge.start, edge.end, Arrow((str(name), hidden(skipped)), bool(skipped), "fallback" in edge)


def _box(node: Node) -> Box:
    """Any node may come here, also one that heapgraph did not write."""
    numbers = {key: value for key, value in node.items() if isinstance(value, int)}
    name = str(node.get("label") or node.get("name") or ":".join(node.labels))
    count = numbers.get("instances", numbers.get("objects", 1))
    measure = next((key for key in ("retained_bytes", "total_bytes", "bytes") if key in numbers), "")
    kind: Kind = "group" if count > 1 else "object"
    if "Root" in node.labels:
        kind = "root"
    elif node.get("type") in ("CLASS", "MODULE"):
        kind = "module"
    lines = [
        f"{name}, {plural(count, 'object')}" if _NOT_CLASSES & {*node.labels} else counted(count, name),
        quoted(str(node["value"]), 32) if "value" in node else str(node.get("block", "")),
        str(node.get("address", "")),
        f"{size(numbers[measure])} {measure.removesuffix('bytes').rstrip('_')}".rstrip() if measure else "",
    ]
    return Box(lines, numbers.get(measure), kind)
