"""A loaded dump in another tool's format."""

import importlib
from typing import IO, Literal, get_args

from heapgraph.api.stored import StoredDump
from heapgraph.common.errors import UsageError

ExportFormat = Literal["alienist", "rbkit"]
FORMATS: tuple[ExportFormat, ...] = get_args(ExportFormat)


def export(dump: StoredDump, output: IO[bytes], format: ExportFormat = "alienist") -> None:
    """Write every object of the dump. Strings that were redacted at loading stay out."""
    if format not in FORMATS:
        raise UsageError(f"Cannot export as {format}.", f"Choose from {', '.join(FORMATS)}.")
    tables = dump.require().tables()
    with dump.store.progress.step(f"Exporting {dump.label}"):
        importlib.import_module(f"heapgraph.loader.exporters.{format}").write(tables, output)
