"""The screen of `watch`."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from heapgraph.api.live import TREND_LENGTH, Sample
from heapgraph.cli.render import memory
from heapgraph.cli.render.layout import line
from heapgraph.cli.render.live import FIGURES, ledger_of
from heapgraph.cli.render.words import signed_size, size
from heapgraph.common.progress import Advance, Progress, Unit

_BARS = "▁▂▃▄▅▆▇█"
_KEYS = "t tracing   g GC   d dump   q quit"
_NOTES_SHOWN = 3


class Dashboard(Progress):
    """The live view. It also shows progress, since separate progress bars would tear the screen."""

    def __init__(self) -> None:
        self._live = Live(auto_refresh=False)
        self._title = ""
        self._first: dict[str, int] = {}
        self._samples: deque[Sample] = deque(maxlen=TREND_LENGTH)
        self._notes: deque[str] = deque(maxlen=_NOTES_SHOWN)

    @contextmanager
    def shown(self, title: str) -> Iterator[None]:
        self._title = title
        with self._live:
            yield

    def add(self, sample: Sample) -> None:
        self._samples.append(sample)
        self._draw()

    def note(self, message: str) -> None:
        self._notes.append(message)
        self._draw()

    @contextmanager
    def step(self, description: str, total: int | None = None, unit: Unit = "items") -> Iterator[Advance]:
        self.note(description)
        yield lambda amount: None

    def _draw(self) -> None:
        if self._samples:
            self._live.update(self._screen(self._samples[-1]), refresh=True)

    def _screen(self, sample: Sample) -> RenderableType:
        table = Table(
            Column("", overflow="fold"),
            Column("now", justify="right"),
            Column("change", justify="right"),
            Column("trend", style="cyan", no_wrap=True),
            box=None,
            pad_edge=False,
        )
        for label, key, show in FIGURES:
            if values := [value for each in self._samples if (value := getattr(each, key)) is not None]:
                change = values[-1] - self._first.setdefault(key, values[0])
                table.add_row(
                    label, show(values[-1]), ("+" if change >= 0 else "") + show(change), sparkline(values)
                )
        if (ledgers := [ledger_of(each) for each in self._samples])[-1]:
            table.add_row()
            table.add_row(line(("Where RSS is", "bold")))
        for name, amount in ledgers[-1].items():
            if (change := amount - self._first.setdefault(name, amount)) or amount:
                trend = sparkline([each[name] for each in ledgers if name in each])
                table.add_row(memory.label(name), size(amount), signed_size(change), trend)
        if sample.classes:
            table.add_row()
            table.add_row(line(("Growing classes", "bold")))
        for each in sample.classes:
            table.add_row(line(each.name), f"{each.objects:,}", f"{each.growth:+,}", sparkline(each.trend))
        state = f"  tracing is {'on' if sample.tracing else 'off'}"
        lost = f"  {sample.lost_frames:,} frames lost" if sample.lost_frames else ""
        heading = line((self._title, "bold"), state, (lost, "red"))
        return Group(heading, table, Text(), *map(line, self._notes), line((_KEYS, "dim")))


def sparkline(values: Sequence[int]) -> str:
    low, span = min(values), max(values) - min(values) or 1
    return "".join(_BARS[(value - low) * (len(_BARS) - 1) // span] for value in values)
