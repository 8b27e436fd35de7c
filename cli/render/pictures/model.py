"""What a picture shows, apart from how it is drawn."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_BOXES = 80

Kind = Literal["object", "group", "module", "root", "note"]


class Box(NamedTuple):
    lines: list[str]  # empty ones are left out
    weight: int | None = None  # bytes, which set its size and colour
    kind: Kind = "object"
    is_subject: bool = False


class Arrow(NamedTuple):
    lines: tuple[str, ...] = ()
    is_indirect: bool = False  # it passes over steps that are not drawn
    is_weak: bool = False
    is_main: bool = False  # it lies on the path that best explains the subject


@dataclass
class Picture:
    """Boxes have keys of the builder's choosing, and are drawn in the order in which they were added."""

    title: str
    measure: str = "retained bytes"
    relation: str = "An arrow leads from a holder to what it holds."
    is_sideways: bool = False
    notes: list[str] = field(default_factory=list)
    boxes: dict[object, Box] = field(default_factory=dict)
    arrows: dict[tuple[object, object], Arrow] = field(default_factory=dict)
