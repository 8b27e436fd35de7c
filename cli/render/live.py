"""The list of processes, and the lines that `watch` and `trace` stream."""

import json
from collections.abc import Callable
from datetime import datetime
from heapq import nlargest
from typing import TYPE_CHECKING

from rich.console import RenderableType

from heapgraph import to_data
from heapgraph.api.memory import memory_ledger
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.leaks import COMMAND_WIDTH
from heapgraph.cli.render.memory import label
from heapgraph.cli.render.words import plural, safe, size
from heapgraph.common.rows import Row

if TYPE_CHECKING:
    from heapgraph.api.live import Sample, TraceEvent

_CLASSES_IN_A_LINE = 3
_LEDGER_LINES_IN_A_LINE = 3
_MAX_INDENT = 20
_counted = "{:,}".format

# A label, the field of `Sample`, and how to write its value.
FIGURES: list[tuple[str, str, Callable[[int], str]]] = [
    ("RSS", "rss_bytes", size),
    ("live slots", "live_slots", _counted),
    ("free slots", "free_slots", _counted),
    ("GC runs", "gc_runs", _counted),
    ("major GC runs", "major_gc_runs", _counted),
    ("GC time", "gc_milliseconds", "{:,} ms".format),
]


def process_table(rows: list[Row]) -> RenderableType:
    return fitted_table(
        [row | {"parent": str(row["parent"]), "command": row["command"][:COMMAND_WIDTH]} for row in rows]
    )


def json_line(result: "Sample | TraceEvent") -> str:
    return json.dumps(to_data(result)) + "\n"


def ledger_of(sample: "Sample") -> dict[str, int]:
    if not (sample.memory and sample.memory.rss_bytes):
        return {}
    return {each.line: each.bytes[0] for each in memory_ledger(sample.memory).ledger}


def sample_json(sample: "Sample") -> str:
    return json.dumps(to_data(sample) | {"ledger": ledger_of(sample)}) + "\n"


def sample_line(sample: "Sample") -> str:
    parts = [
        f"{name} {show(value)}" for name, key, show in FIGURES if (value := getattr(sample, key)) is not None
    ]
    ledger = ledger_of(sample)
    parts += [
        f"{label(name)} {size(ledger[name])}"
        for name in nlargest(_LEDGER_LINES_IN_A_LINE, ledger, ledger.__getitem__)
    ]
    parts += [f"{safe(each.name)} {each.growth:+,}" for each in sample.classes[:_CLASSES_IN_A_LINE]]
    return "  ".join([f"{datetime.fromtimestamp(sample.time):%H:%M:%S}", *parts]) + "\n"


def event_line(event: "TraceEvent") -> str:
    start = datetime.fromtimestamp(event.time).time().isoformat("milliseconds")
    spent = "" if event.milliseconds is None else f"{event.milliseconds:,.3f} ms"
    runs = f": {plural(event.gc_runs, 'run')}, {event.major_gc_runs:,} major" if event.kind == "gc" else ""
    return f"{start}  {spent:>14}  {'  ' * min(event.depth, _MAX_INDENT)}{safe(event.name)}{runs}\n"
