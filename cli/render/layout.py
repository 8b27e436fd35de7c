"""The shapes that text answers are built from."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from heapgraph.cli.render.words import safe


def line(*parts: str | tuple[str, str]) -> Text:
    """Each part is text, or text and a style. Nothing in it is read as markup."""
    return Text.assemble(
        *((safe(part[0]), part[1]) if isinstance(part, tuple) else safe(part) for part in parts)
    )


def under(label: str, values: Iterable[Text]) -> list[tuple[str, Text]]:
    """Rows for `fields` that share one label."""
    return [("" if index else label, value) for index, value in enumerate(values)]


def fields(rows: Iterable[tuple[str, Text]], indent: int = 2) -> RenderableType:
    """Labels with their values; long values wrap under themselves."""
    table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, value in rows:
        table.add_row(line(label), value)
    return Padding(table, (0, 0, 0, indent), expand=False)
