"""Answers about one dump and its objects, as text and as rows."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from heapgraph import ObjectDetails, Retention, RetentionPath, Summary
from heapgraph.api.retention import Step
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.layout import fields, line, under
from heapgraph.cli.render.words import plural, quoted, size, size_in_objects
from heapgraph.common.notation import of_length
from heapgraph.common.rows import Row, Rows

_HEAD_STEPS, _TAIL_STEPS = 8, 5
_GARBAGE = (
    "No GC root reaches it: it is garbage that the next GC frees, unless a root that the dump omits holds it."
)
_PROBABLE = "The dump omits this root, so it is inferred, and retained sizes under it are unknown."


def summary_text(summary: Summary) -> RenderableType:
    def amount(objects: int, total: int) -> Text:
        return line(f"{plural(objects, 'object')}, {size(total)}")

    rows = [("heap", amount(summary.objects, summary.bytes))]
    if summary.has_roots:
        rest = summary.objects - summary.reachable_objects, summary.bytes - summary.reachable_bytes
        rows += [
            ("reachable", amount(summary.reachable_objects, summary.reachable_bytes)),
            ("unreachable", amount(*rest)),
        ]
    else:
        rows.append(("reachable", line("unknown: the dump has no GC roots")))
    rows.append(("traced", line(plural(summary.traced_objects, "object") + " with an allocation site")))
    if summary.tracer_table_bytes:
        rows.append(
            ("not counted", line(f"the allocation tracer's own table, {size(summary.tracer_table_bytes)}"))
        )
    rows.append(("lines", line(f"{summary.repaired_lines:,} repaired, {summary.skipped_lines:,} skipped")))
    if summary.tags:
        rows.append(("tags", line(", ".join(f"{key}={value}" for key, value in summary.tags.items()))))
    kind = [
        summary.runtime,
        summary.ruby_version,
        "redacted" if summary.redacted else "",
        "partial" if summary.partial else "",
    ]
    title = line((summary.name, "bold"), f" ({', '.join(filter(None, kind))})")
    return Group(title, fields(rows), Text(), fitted_table(summary.classes))


def retention_text(retention: Retention) -> RenderableType:
    is_class = retention.target == retention.class_name
    subject = (
        f"{plural(retention.objects, 'instance')} of {retention.class_name}"
        if is_class
        else f"{retention.class_name} {retention.target}"
    )
    verb = "retain" if is_class and retention.objects != 1 else "retains"
    retained = size_in_objects(retention.retained_bytes, retention.retained_objects)
    parts: list[RenderableType] = [line((subject, "bold"), f" {verb} {retained}")]
    for index, path in enumerate(retention.paths):
        share = f"{path.count:,} held by" if is_class else "path"
        parts += [Text(), fields([(share, line((path.text, "bold")))], indent=0)]
        if not path.reachable:
            is_probable = path.steps[0].address is None
            parts.append(line(("  " + (_PROBABLE if is_probable else _GARBAGE), "yellow")))
        if index == 0:
            parts += [Text(), _steps_table(path), *_other_holders(retention.other_referrers, is_class)]
    if retention.other_objects:
        parts += [Text(), line(f"{retention.other_objects:,} more on other paths; --limit shows them")]
    return Group(*parts)


def retention_rows(retention: Retention) -> Rows:
    columns = ["count", "bytes", "reachable", "path", "address"]
    values = [(p.count, p.bytes, p.reachable, p.text, p.steps[-1].address) for p in retention.paths]
    return Rows([dict(zip(columns, row, strict=True)) for row in values], columns)


def details_text(details: ObjectDetails) -> RenderableType:
    dominator = details.dominator
    no_dominator = "none: several roots hold it" if details.reachable else "none: no GC root reaches it"
    facts = {
        "type": ", ".join([details.type, *details.flags]),
        "value": None if details.value is None else quoted(details.value),
        "block": details.block,
        "length": None if details.length is None else f"{details.length:,}",
        "own size": size(details.bytes),
        "retains": size_in_objects(details.retained_bytes, details.retained_objects),
        "allocated": details.site and details.site + (f" in {details.method}" if details.method else ""),
        "generation": details.generation,
        "dominator": f"{dominator['label']}  {dominator['address'] or ''}" if dominator else no_dominator,
    }
    own_name = f" {details.label}" if details.label != details.class_name else ""
    parts: list[RenderableType] = [
        line((details.class_name + own_name, "bold"), "  ", (details.address, "cyan")),
        fields((name, line(str(value))) for name, value in facts.items() if value is not None),
    ]
    for title, count, rows in (
        ("Refers to", details.reference_count, details.references),
        ("Referred to by", details.referrer_count, details.referrers),
    ):
        shown = (
            f", the {len(rows):,} that retain{'s' if len(rows) == 1 else ''} most"
            if len(rows) < count
            else ""
        )
        parts += [Text(), line((f"{title} {count:,}", "bold"), shown), _edges_table(rows)]
    return Group(*parts)


def details_rows(details: ObjectDetails) -> Rows:
    columns = ["relation", "address", "class", "label", "via", "retained_bytes"]
    itself = {
        "address": details.address,
        "class": details.class_name,
        "label": details.label,
        "retained_bytes": details.retained_bytes,
    }
    related = {
        "object": [itself],
        "dominator": [details.dominator] if details.dominator else [],
        "reference": details.references,
        "referrer": details.referrers,
    }
    return Rows(
        [{**row, "relation": relation} for relation, rows in related.items() for row in rows], columns
    )


def _listing() -> Table:
    retained, address = (
        Column(justify="right", no_wrap=True, min_width=10),
        Column(style="cyan", no_wrap=True),
    )
    return Table.grid(retained, address, Column(overflow="fold"), padding=(0, 2))


def _steps_table(path: RetentionPath) -> Table:
    table = _listing()
    table.add_row(*(Text(word, "dim") for word in ("retains", "address", "object")))
    for step in shown_steps(path.steps):
        if isinstance(step, int):
            table.add_row("", "", line((f"└ ({step:,} more steps)", "dim")))
            continue
        via = f"{step.via} " if step.via else ""
        detail = f"  {quoted(step.detail, 48)}" if step.detail else ""
        branch = "" if step is path.steps[0] else "└ "
        name = (step.label + of_length(step.length, step.class_name), "dim" if step.is_storage else "")
        table.add_row(
            size(step.retained_bytes),
            step.address or "GC root",
            line(branch, (via, "green"), name, (detail, "dim")),
        )
    return table


def shown_steps(steps: list[Step]) -> Iterator[Step | int]:
    """The middle of a long path becomes a count."""
    hidden = steps[_HEAD_STEPS:-_TAIL_STEPS] if len(steps) > 2 * (_HEAD_STEPS + _TAIL_STEPS) else []
    pending = 0
    for index, step in enumerate(steps):
        pending += step.skipped
        if _HEAD_STEPS <= index < _HEAD_STEPS + len(hidden):
            pending += 1
            continue
        if pending:
            yield pending
        pending = 0
        yield step


def _other_holders(rows: list[Row], is_class: bool) -> list[RenderableType]:
    if not rows:
        return []
    label = "this instance is also held by" if is_class else "also held by"
    holders = [line(row["path"], "  ", (row["address"] or "", "cyan")) for row in rows]
    if len(rows) == Retention.MAX_OTHER_REFERRERS:
        holders.append(line(("and perhaps more; `heapgraph show` counts all referrers", "dim")))
    return [Text(), fields(under(label, holders))]


def _edges_table(rows: list[Row]) -> Table:
    table = _listing()
    for row in rows:
        notes = [
            quoted(row["value"], 48) if row.get("value") is not None else "",
            "(a cache or stack scan)" if row["fallback"] else "",
            "(unreachable)" if row.get("reachable") is False else "",
        ]
        words = line(
            row["label"],
            (f"  {row['via']}" if row["via"] else "", "green"),
            ("".join(f"  {n}" for n in notes if n), "dim"),
        )
        table.add_row(size(row["retained_bytes"]), row["address"] or "GC root", words)
    return table
