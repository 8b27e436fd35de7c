"""Draws a picture as DOT, and has Graphviz turn that into SVG or PNG."""

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypedDict

from heapgraph.cli.render.pictures.model import Arrow, Box, Picture
from heapgraph.cli.render.words import safe
from heapgraph.common.errors import HeapgraphError

FORMATS = ("dot", "svg", "png")


_FONT = "Helvetica"
_LINE_CHARACTERS, _TEXT_CHARACTERS, _LEGEND_CHARACTERS = 44, 120, 110
_JOINT = re.compile(r"(?<=::)|(?<=[/ ])")
_MAX_PNG_SIZE = "80,80"  # inches; Graphviz scales a larger picture down
_GREY, _RED = (0x8C, 0x8C, 0x8C), (0xA8, 0x32, 0x1E)
_PALE_GREY, _PALE_RED = (0xF4, 0xF4, 0xF4), (0xF6, 0xD2, 0xC8)
_SHAPES = {
    "object": ("box", "filled,rounded", ""),
    "group": ("box3d", "filled", "3D box: like objects, merged."),
    "module": ("tab", "filled", "Tab: a class or module."),
    "root": ("oval", "filled", "Oval: a GC root."),
    "note": ("note", "filled", ""),
}


class Renderers(TypedDict):
    dot: Callable[[], str | bytes]
    svg: Callable[[], str | bytes]
    png: Callable[[], str | bytes]


def renderers(build: Callable[[], Picture], notes: Sequence[str] = ()) -> Renderers:
    """For `Output.emit`. The picture is built only if one of its formats is chosen."""

    def drawn(format: str) -> str | bytes:
        picture = build()
        picture.notes[:0] = notes
        return draw(picture, format)

    return Renderers(dot=lambda: drawn("dot"), svg=lambda: drawn("svg"), png=lambda: drawn("png"))


def label(lines: Iterable[str], end: str = r"\n") -> str:
    """The one way to make a label. Graphviz would expand `\\N` and `&lt;`, and read `<...>` as markup."""
    import graphviz

    escaped = (graphviz.escape(safe(line)).replace("&", "&amp;") for line in lines if line)
    return graphviz.nohtml("".join(line + end for line in escaped))  # type: ignore[no-any-return]


def draw(picture: Picture, format: str) -> str | bytes:
    import graphviz

    graph = graphviz.Digraph(
        "heapgraph",
        graph_attr={"fontname": _FONT, "labeljust": "l", "nodesep": "0.3", "ranksep": "0.35", "pad": "0.15"},
        node_attr={"fontname": _FONT},
        edge_attr={"fontname": _FONT, "fontsize": "10", "arrowsize": "0.7"},
    )
    graph.attr(rankdir="LR" if picture.is_sideways else "TB")
    largest = max((box.weight or 0 for box in picture.boxes.values()), default=0) or 1
    shares = {key: math.sqrt(max(box.weight or 0, 0) / largest) for key, box in picture.boxes.items()}
    names = {key: f"n{index}" for index, key in enumerate(picture.boxes)}
    # A graph has one label, so the title belongs to a frame around the boxes.
    with graph.subgraph(name="cluster_title") as frame:
        title = textwrap.wrap(safe(picture.title), _LEGEND_CHARACTERS * 2 // 3)
        frame.attr(label=label(title, r"\l"), labelloc="t", fontsize="16", peripheries="0")
        # Graphviz fills a sideways frame from the bottom.
        for key, box in list(picture.boxes.items())[:: -1 if picture.is_sideways else 1]:
            frame.node(names[key], **_box_style(box, shares[key]))
        if not picture.boxes:
            frame.node("nothing", "Nothing to draw.", shape="plaintext")
    for (start, end), arrow in picture.arrows.items():
        share = shares[end] if picture.boxes[start].weight is None else min(shares[start], shares[end])
        is_aside = picture.boxes[end].kind == "note"
        graph.edge(names[start], names[end], **_arrow_style(arrow, share, is_aside))
    graph.attr(label=label(_legend(picture), r"\l"), labelloc="b", fontsize="10", fontcolor="#555555")
    if format == "dot":
        return str(graph.source)
    if format == "png":
        graph.attr(size=_MAX_PNG_SIZE)
    try:
        return bytes(graph.pipe(format, quiet=True))
    except graphviz.ExecutableNotFound:
        raise HeapgraphError(
            f"{format.upper()} needs Graphviz's `dot` program, which is not on the PATH.",
            "Install it with `apt install graphviz` or `brew install graphviz`, or pass --format dot.",
        ) from None
    except graphviz.CalledProcessError as error:
        raise HeapgraphError(
            f"Graphviz could not draw the picture: {error.stderr.decode(errors='replace').strip()}",
            "Draw less with --limit, or pass --format dot.",
        ) from None


def _box_style(box: Box, share: float) -> dict[str, str]:
    shape, style, _ = _SHAPES[box.kind]
    return {
        "label": label(_wrapped(box.lines)),
        "shape": shape,
        "style": style,
        "fontsize": str(
            max(round(10 + 10 * share), 14 if box.is_subject else (12 if box.weight is None else 0))
        ),
        "margin": "0.2,0.14" if box.kind == "group" else "0.15,0.07",
        "color": "#000000" if box.is_subject else _blend(_GREY, _RED, share),
        "fillcolor": "#fffbe6" if box.kind == "note" else _blend(_PALE_GREY, _PALE_RED, share),
        "penwidth": "2.5" if box.is_subject else "1",
    }


def _arrow_style(arrow: Arrow, share: float, is_aside: bool) -> dict[str, str]:
    if is_aside:
        return {"color": _blend(_GREY, _RED, 0), "arrowhead": "none"}
    return {
        "label": label(f"  {line}" for line in _wrapped(arrow.lines) if line),
        "style": "dashed" if arrow.is_weak else "dotted" if arrow.is_indirect else "solid",
        "color": "#000000" if arrow.is_main else _blend(_GREY, _RED, share),
        "penwidth": f"{max(1.3 + 1.7 * share, (2.2 if arrow.is_main else 0)):.1f}",
        "weight": "8" if arrow.is_main else "1",
    }


def _legend(picture: Picture) -> list[str]:
    boxes, arrows = picture.boxes.values(), picture.arrows.values()
    kinds = {box.kind for box in boxes}
    key = [
        picture.relation if arrows else "",
        f"Larger and redder: more {picture.measure}." if any(box.weight for box in boxes) else "",
        "Black outline: the subject." if any(box.is_subject for box in boxes) else "",
        *(meaning for kind, (_, _, meaning) in _SHAPES.items() if kind in kinds),
        "Black arrows: the path that explains it best." if any(arrow.is_main for arrow in arrows) else "",
        "Dotted: over steps that are not drawn." if any(arrow.is_indirect for arrow in arrows) else "",
        "Dashed: a VM cache or a stack scan." if any(arrow.is_weak for arrow in arrows) else "",
    ]
    paragraphs = [*picture.notes, " ".join(filter(None, key))]
    return [line for text in paragraphs for line in textwrap.wrap(safe(text), _LEGEND_CHARACTERS)]


def _wrapped(texts: Iterable[str]) -> Iterator[str]:
    """Very long text keeps both ends: a name's last part and a site's line say most."""
    half = _TEXT_CHARACTERS // 2
    for text in texts:
        line = ""
        for part in _JOINT.split(text if len(text) <= 2 * half else f"{text[:half]}…{text[-half:]}"):
            if line and len(line + part) > _LINE_CHARACTERS:
                yield line.rstrip()
                line = ""
            line += part
        yield line


def _blend(low: tuple[int, ...], high: tuple[int, ...], share: float) -> str:
    return "#" + bytes(round(a + (b - a) * share) for a, b in zip(low, high, strict=True)).hex()
