"""Paths of which only the text is known, as a row of boxes."""

from heapgraph.cli.render.pictures.model import Arrow, Box, Kind, Picture
from heapgraph.cli.render.words import hidden
from heapgraph.common.notation import split_path

_HEAD_STEPS, _TAIL_STEPS = 3, 3


def add_written_path(picture: Picture, path: str, key: object, last: Box) -> None:
    """The first line of `last` is added to the last step's name. Paths that begin alike share their boxes."""
    steps = split_path(path)
    middle = range(_HEAD_STEPS, len(steps) - _TAIL_STEPS)
    above: object = None
    arrow = Arrow()
    for index, step in enumerate(steps):
        if len(middle) > 1 and index in middle:
            arrow = Arrow((hidden(len(middle)),), is_indirect=True)
            continue
        is_last = index == len(steps) - 1
        own = key if is_last else tuple(steps[: index + 1])
        box = last._replace(lines=[step + last.lines[0], *last.lines[1:]]) if is_last else Box([step])
        picture.boxes.setdefault(own, box._replace(kind=_first_kind(step)) if index == 0 else box)
        if above is not None:
            picture.arrows.setdefault((above, own), arrow)
        above, arrow = own, Arrow()


def _first_kind(step: str) -> Kind:
    if step.startswith("(unreachable)") or step.split()[:1] == ["Thread"]:
        return "object"
    return "root" if step.startswith(("(", "$")) else "module"
