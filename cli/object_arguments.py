"""The argument that names objects, which `why`, `show`, `walk` and `whatif` share."""

import os
from typing import Any

import typer

from heapgraph import Graph


def object_argument(metavar: str = "OBJECT") -> Any:
    return typer.Argument(
        metavar=metavar,
        help="An address, a class, a constant such as Shop::CARTS, a global variable, or a path as it is printed.",
    )


def object_and_dump(
    graph: Graph, first: str | None, second: str | None, has_flag: bool
) -> tuple[str | None, str | None]:
    """For a command whose flags can name the objects too. With such a flag, a lone argument is the dump."""
    if first is None or second is not None:
        return first, second
    if has_flag or os.path.isfile(first) or first in (dump.name for dump in graph.dumps()):  # noqa: PTH113
        return None, first
    return first, None
