"""The places in one dump where memory piles up."""

from heapgraph.api.stored import StoredDump
from heapgraph.common.rows import Row
from heapgraph.diagnosis.parameters import Parameters, is_most

_MAX_ROWS = 40


def accumulations_in(dump: StoredDump, parameters: Parameters) -> list[Row]:
    """Rows of `accumulations`, of which none lies inside another."""
    kept: list[Row] = []
    for row in dump.query("accumulations", min_objects=parameters.many_objects, limit=_MAX_ROWS):
        known = next((other for other in kept if _overlap(row, other)), None)
        if known is None:
            kept.append(row)
        # A few objects above an accumulation point only wrap it.
        elif (
            known["key"] in row["ancestors"]
            and is_most(row["bytes"], known["bytes"])
            and is_most(row["objects"], row["objects"] + known["objects"] * parameters.many_objects)
        ):
            kept[kept.index(known)] = row
    return kept


def _overlap(first: Row, second: Row) -> bool:
    return bool(first["key"] in (second["key"], *second["ancestors"]) or second["key"] in first["ancestors"])
