"""A loaded dump in another tool's format."""

import importlib
from typing import IO, TYPE_CHECKING, Literal, get_args

from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import UsageError
from heapgraph.queries.checks import is_later, is_one_process

if TYPE_CHECKING:
    from heapgraph.loader.analysis.identity import Snapshot

ExportFormat = Literal["alienist", "rbkit", "heapsnapshot"]
FORMATS: tuple[ExportFormat, ...] = get_args(ExportFormat)


def export(dump: StoredDump, output: IO[bytes], format: ExportFormat = "alienist") -> None:
    """Write the dump's objects. Strings that were redacted at loading stay out."""
    if format not in FORMATS:
        raise UsageError(f"Cannot export as {format}.", f"Choose from {', '.join(FORMATS)}.")
    tables = dump.require().tables()
    with dump.store.progress.step(f"Exporting {dump.label}"):
        if format == "heapsnapshot":
            _write_snapshot(dump.require("roots"), output)
        else:
            importlib.import_module(f"heapgraph.loader.exporters.{format}").write(tables, output)


def _write_snapshot(dump: StoredDump, output: IO[bytes]) -> None:
    from heapgraph.loader.analysis.identity import Interval
    from heapgraph.loader.exporters import heapsnapshot
    from heapgraph.loader.exporters.snapshot_ids import snapshot_ids

    series, warn = _series_up_to(dump), dump.store.progress.warn
    if not dump.info.stable_addresses:
        warn(f"{dump.info.runtime} gives an object another address in each dump, so ids cannot be compared.")
    elif len(series) > 1 and Interval(*series[-2:]).is_compacted:
        warn(f"The heap was compacted since {series[-2].info.name}, so objects that moved have new ids.")
    heapsnapshot.write(series[-1].tables, output, snapshot_ids(series))


def _series_up_to(dump: StoredDump) -> "list[Snapshot]":
    """The loaded dumps of its process that were taken before it, oldest first, and then itself."""
    from heapgraph.loader.analysis.identity import Snapshot

    store, last = dump.store, dump.info
    earlier = [
        info
        for info in store.known_dumps()
        if last.lineage and info.lineage and is_one_process([info, last]) and is_later(last, info)
    ]
    ordered = sorted(earlier, key=lambda info: sum(is_later(info, other) for other in earlier))
    found = [Snapshot(tables, info) for info in ordered if (tables := store.tables(info))]
    return [*found, Snapshot(dump.tables(), last)]
