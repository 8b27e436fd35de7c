"""What a fix would free, as text and as rows."""

from rich.console import Group, RenderableType
from rich.text import Text

from heapgraph import WhatIf
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.layout import fields, indented, line, under
from heapgraph.cli.render.words import plural, sample_address, size_in_objects
from heapgraph.common.notation import of_length
from heapgraph.common.rows import Row, Rows

_MAX_CLEARED = 10
_COLUMNS = ["class", "objects", "bytes"]


def whatif_text(result: WhatIf, limit: int) -> RenderableType:
    freed = size_in_objects(result.freed_bytes, result.freed_objects)
    cleared = [*map(_cleared, result.cleared[:_MAX_CLEARED])]
    if more := len(result.cleared) - len(cleared):
        cleared.append(line(f"and {more:,} more"))
    facts = under("Clearing", cleared)
    facts.append(("frees", line((freed if result.freed_objects else "nothing", "bold"))))
    if result.weakly_held_objects:
        amount = size_in_objects(result.weakly_held_bytes, result.weakly_held_objects)
        facts.append(("and later", line(f"{amount} that only a VM cache or a stack scan still holds")))
    parts: list[RenderableType] = [fields(facts, indent=0)]
    if result.classes:
        classes, rest = result.classes[:limit], result.classes[limit:]
        if rest:
            totals = {name: sum(row[name] for row in rest) for name in ("objects", "bytes")}
            classes.append({"class": f"({len(rest):,} more)", **totals})
        parts += [Text(), indented(fitted_table(classes))]
    if result.surviving_objects:
        holders = [(f"{row['objects']:,}", _holder(row)) for row in result.still_held_by]
        if others := result.surviving_objects - sum(row["objects"] for row in result.still_held_by):
            holders.append((f"{others:,}", line("others; --limit shows them")))
        title = f"{plural(result.surviving_objects, 'object')} among the contents, by"
        parts += [Text(), line(("Still held: ", "bold"), title), fields(holders)]
    return Group(*parts)


def whatif_rows(result: WhatIf) -> Rows:
    return Rows(result.classes, _COLUMNS)


def _cleared(row: Row) -> Text:
    return line(row["label"] + of_length(row["length"]), "  ", (row["address"], "cyan"))


def _holder(row: Row) -> Text:
    amount = f", {row['holders']:,} of them" if row["holders"] > 1 else of_length(row["length"])
    address = sample_address(row["address"], row["holders"])
    return line(
        row["path"] + amount,
        (address and f"  {address}", "cyan"),
        (f"  ({row['held_class']})", "dim"),
        ("  only through a cache or stack scan" if row["fallback"] else "", "dim"),
    )
