"""Text answers lose nothing on a narrow terminal."""

import pytest
from rich.console import Console

from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.layout import fields, line

ROW = {
    "growth": "+2.1 MB",
    "objects": 12_785,
    "counts": "15,901 → 28,686",
    "bytes": "2.7 MB → 4.8 MB",
    "class": "[red]Error",
    "site": "lib/active_model/errors.rb:406",
}


def shown(renderable, columns):
    console = Console(width=columns, force_terminal=False)
    with console.capture() as captured:
        console.print(renderable)
    return [text.rstrip() for text in captured.get().splitlines()]


@pytest.mark.parametrize(("columns", "lines"), [(120, 2), (80, 3), (60, 6), (40, 6)])
def test_a_table_keeps_every_value(columns, lines):
    printed = shown(fitted_table([ROW]), columns)
    assert len(printed) == lines
    assert all(str(value) in "\n".join(printed) for value in {**ROW, "objects": "12,785"}.values())


def test_a_long_label_goes_above_its_value():
    rows = [("Large but not growing", line("Gem → Hash → Gem::Specification")), ("", line("Loofah → Set"))]
    assert shown(fields(rows, indent=0), 40) == [
        rows[0][0],
        "  Gem → Hash → Gem::Specification",
        "  Loofah → Set",
    ]
    assert shown(fields(rows, indent=0), 60)[0] == "Large but not growing  Gem → Hash → Gem::Specification"
