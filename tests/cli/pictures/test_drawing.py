"""Drawing, checked by reading what the real Graphviz makes of it."""

from xml.etree import ElementTree

import pytest

from heapgraph import HeapgraphError, UsageError
from heapgraph.cli.render.pictures import picture_renderers
from heapgraph.cli.render.pictures.drawing import draw
from heapgraph.cli.render.pictures.model import Arrow, Box, Picture
from heapgraph.cli.render.pictures.paths import rows_picture
from heapgraph.common.notation import split_path
from heapgraph.common.rows import Node, Path, Relationship
from support.outside import program

AWKWARD = {
    'say "hi"': 'say "hi"',
    r"\N \G \l \n \E": r"\N \G \l \n \E",
    "ends in \\": "ends in \\",
    r"\" ]; x [label=\"": r"\" ]; x [label=\"",
    "<b>bold</b>": "<b>bold</b>",
    "&lt; &#65; & {a|b}": "&lt; &#65; & {a|b}",
    "a\nb\x00\x1b[31m\u202e": r"a\nb\x00\x1b[31m\u202e",
    "żółć 日本": "żółć 日本",
}


def chain(length, prefix=""):
    nodes = [Node(f"{prefix}{at}", ["Object"], {"label": f"Step{prefix}{at}"}) for at in range(length)]
    edges = [Relationship("OWNS", f"{prefix}{at}", f"{prefix}{at + 1}", {}) for at in range(length - 1)]
    return Path(nodes, edges)


@pytest.mark.parametrize(("text", "shown"), AWKWARD.items())
def test_text_stays_text_in_every_place(text, shown):
    program("dot")
    picture = Picture(text, notes=[text], boxes={1: Box([text]), 2: Box(["other"])})
    picture.arrows[1, 2] = Arrow((text,))

    svg = ElementTree.fromstring(draw(picture, "svg"))

    texts = [element.text.replace("\xa0", " ").strip() for element in svg.iterfind(".//{*}text")]
    assert texts.count(shown) == 4
    assert len(svg.findall(".//*[@class='node']")) == 2


def test_size_and_colour_follow_the_bytes():
    boxes = {weight: Box([str(weight)], weight) for weight in (0, 250, 1000)}

    lines = [line for line in draw(Picture("t", boxes=boxes), "dot").splitlines() if "fillcolor" in line]

    assert [line.split("fontsize=")[1][:2] for line in lines] == ["10", "15", "20"]
    assert len({line.split("fillcolor=")[1][:9] for line in lines}) == 3


def test_png():
    program("dot")
    assert picture_renderers([{"path": chain(3)}])["png"]().startswith(b"\x89PNG")


def test_without_graphviz_only_dot_works(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    renderers = picture_renderers([{"path": chain(3)}])

    assert "Step2" in renderers["dot"]()
    with pytest.raises(HeapgraphError) as raised:
        renderers["svg"]()
    assert "install graphviz" in raised.value.hint


def test_a_long_path_loses_its_middle():
    picture = rows_picture([{"path": chain(500)}])

    assert len(picture.boxes) == 14
    assert len(picture.arrows) == 13
    assert picture.arrows["7", "494"] == Arrow(("486 hidden",), is_indirect=True)


def test_paths_are_whole_or_left_out():
    picture = rows_picture([{"paths": [chain(7, f"{row}-")]} for row in range(20)])

    assert len(picture.boxes) == 77
    assert picture.notes == ["Left out: 63 nodes of the later rows."]


def test_rows_without_nodes():
    assert "Nothing to draw" in picture_renderers([])["dot"]()
    with pytest.raises(UsageError, match="no path or node"):
        picture_renderers([{"count": 3}])["dot"]()


def test_written_paths_split_only_between_steps():
    steps = ['Cache["a → \\"b"]', "(Link → (code)) ×9", "(VM)", "Array"]
    assert split_path(" → ".join(steps)) == steps
