"""The shapes that text answers are built from."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.styled import Styled
from rich.table import Column, Table
from rich.text import Text

from heapgraph.cli.render.words import safe

GAP = 2  # between columns
MIN_TEXT_WIDTH = 20  # a column of wrapped text is unreadable below this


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
    return indented(_Fields([(line(label), value) for label, value in rows]), indent)


def indented(content: RenderableType, indent: int = 2) -> RenderableType:
    return Padding(content, (0, 0, 0, indent), expand=False)


@dataclass
class _Fields:
    """Where the labels would leave too little room, they go above their values."""

    rows: list[tuple[Text, Text]]

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self._grid())

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        labels = max((label.cell_len for label, _ in self.rows), default=0)
        values = max((value.cell_len for _, value in self.rows), default=0)
        if labels + GAP + min(values, MIN_TEXT_WIDTH) <= options.max_width:
            yield self._grid()
            return
        for label, value in self.rows:
            if label:
                yield Styled(label, "dim")
            yield indented(value)

    def _grid(self) -> Table:
        table = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, GAP))
        for row in self.rows:
            table.add_row(*row)
        return table
