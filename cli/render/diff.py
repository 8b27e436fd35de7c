"""A diff as text."""

from rich.console import Group, RenderableType

from heapgraph import Diff
from heapgraph.api.diff import Turnover
from heapgraph.cli.render.fitting import fitted_table
from heapgraph.cli.render.layout import line
from heapgraph.cli.render.words import short_site, signed_size, size
from heapgraph.common.notation import ARROW
from heapgraph.common.rows import Row

_ABOUT = "~"


def diff_text(diff: Diff) -> RenderableType:
    parts = _objects(diff) if diff.by == "object" else _totals(diff)
    if diff.has_more:
        parts.append(line(("There are more rows; --limit shows them.", "dim")))
    return Group(*parts)


def _totals(diff: Diff) -> list[RenderableType]:
    if not diff.rows:
        return [line(f"No {diff.by} differs in {ARROW.join(diff.dumps)}.")]
    parts = [line((ARROW.join(diff.dumps), "bold")), fitted_table([_total_row(row) for row in diff.rows])]
    if totals := diff.total_bytes:
        parts.append(line(f"In all {signed_size(totals[-1] - totals[0])} ({ARROW.join(map(size, totals))})."))
    if any(None in row["bytes"] for row in diff.rows):
        parts.append(
            line((f"? is under the threshold of {size(diff.threshold_bytes or 0)}, and not recorded.", "dim"))
        )
    if any(row["estimate"] for row in diff.rows):
        parts.append(line((f"{_ABOUT} marks an estimate.", "dim")))
    return parts


def _total_row(row: Row) -> Row:
    about = _ABOUT * row["estimate"]
    return {
        "growth": about + signed_size(row["growth_bytes"]),
        "objects": f"{about}{row['growth_objects']:+,}",
        "counts": ARROW.join("?" if count is None else f"{count:,}" for count in row["counts"]),
        "bytes": ARROW.join("?" if amount is None else size(amount) for amount in row["bytes"]),
        **{name: row[name] for name in ("class", "path") if name in row},
        **({"site": short_site(row["site"]), "method": row["method"]} if "site" in row else {}),
        **({"gem": row["gem"], "version": _versions(row)} if "gem" in row else {}),
    }


def _versions(row: Row) -> str:
    """Such as "2.7.1 → 2.8.0", or "absent → 2.8.0" for a new gem."""
    each = zip(row["versions"], row["counts"], strict=True)
    versions = [(version or "present") if objects else "absent" for version, objects in each]
    return ARROW.join(versions) if len(set(versions)) > 1 else row["versions"][0] or ""


def _objects(diff: Diff) -> list[RenderableType]:
    first, second, *third = diff.dumps
    title = f"New since {first} in {second}" + "".join(f", and still alive in {name}" for name in third)
    if any(interval.estimate for interval in diff.turnover):
        title += " (an estimate)"
    rows = [
        {name: value for name, value in row.items() if name != "estimate"}
        | {"site": short_site(row["site"] or "")}
        for row in diff.rows
    ]
    return [*map(_turnover, diff.turnover), line(), line((title, "bold")), fitted_table(rows)]


def _turnover(interval: Turnover) -> RenderableType:
    about = _ABOUT * interval.estimate
    return line(
        (f"{interval.before}{ARROW}{interval.after}: ", "bold"),
        ", ".join(f"{about}{getattr(interval, fate):,} {fate}" for fate in ("new", "surviving", "freed")),
    )
