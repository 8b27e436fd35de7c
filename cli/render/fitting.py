"""Tables that stay whole on a narrow terminal, where rich would cut figures short and drop columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text

from heapgraph.cli.render.layout import GAP, MIN_TEXT_WIDTH, fields
from heapgraph.cli.render.rows import as_table
from heapgraph.common.rows import Row


def fitted_table(rows: Sequence[Row]) -> RenderableType:
    table = as_table(rows)
    return _Fitted(table) if isinstance(table, Table) else table


@dataclass
class _Fitted:
    """Long texts move under their row. If the rest is still too wide, each row becomes a list."""

    table: Table

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self.table)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = self.table.columns
        short = [column for column in columns if column.no_wrap]
        if _min_width(columns) <= options.max_width:
            yield self.table
        elif short and _min_width(short) <= options.max_width:
            heading, *lines = _aligned(short)
            yield Text(heading, "bold")
            for text, row in zip(lines, _labelled(c for c in columns if not c.no_wrap), strict=True):
                yield Text(text)
                yield fields(row)
        else:
            for index, row in enumerate(_labelled(columns)):
                yield from [Text()] if index > 0 else []
                yield fields(row, indent=0)


def _texts(column: Column) -> list[Text]:
    """The heading, then the cells."""
    return cast("list[Text]", [column.header, *column.cells])


def _width(column: Column) -> int:
    return max(text.cell_len for text in _texts(column))


def _min_width(columns: Sequence[Column]) -> int:
    widths = [_width(each) if each.no_wrap else min(_width(each), MIN_TEXT_WIDTH) for each in columns]
    return sum(widths) + GAP * (len(widths) - 1)


def _aligned(columns: Sequence[Column]) -> list[str]:
    def padded(column: Column) -> Iterator[str]:
        width = _width(column)
        for text in _texts(column):
            space = " " * (width - text.cell_len)
            yield space + text.plain if column.justify == "right" else text.plain + space

    return [(" " * GAP).join(cells) for cells in zip(*map(padded, columns), strict=True)]


def _labelled(columns: Iterable[Column]) -> Iterator[list[tuple[str, Text]]]:
    headings, *rows = zip(*map(_texts, columns), strict=True)
    for row in rows:
        yield [(heading.plain, cell) for heading, cell in zip(headings, row, strict=True) if cell]
