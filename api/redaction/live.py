"""Redaction of what is taken from a running process."""

from pathlib import Path
from typing import IO

from heapgraph.api.redaction.guard import RedactionGuard
from heapgraph.capture.files import DumpFiles
from heapgraph.capture.live import LiveProcess, Redaction
from heapgraph.common.errors import CaptureError
from heapgraph.common.progress import Progress
from heapgraph.common.redaction import without_arguments


class _WithoutValues(Redaction):
    def command(self, command_line: str) -> str:
        return without_arguments(command_line)

    def protect(self, process: LiveProcess) -> None:
        process.redact = lambda raw, saved: _copy(raw, saved, process.progress)


def live_redaction(asked: bool | None) -> Redaction:
    """`asked` is --redact. None leaves it to HEAPGRAPH_REDACT."""
    return _WithoutValues() if RedactionGuard(asked).choice else Redaction()


def _copy(raw: DumpFiles, saved: DumpFiles, progress: Progress) -> None:
    from heapgraph.loader.readers.source import open_source
    from heapgraph.loader.redaction.files import Redactor
    from heapgraph.loader.store.table_cache import TableCache

    # The home's key, since a later command may continue the series, and equal strings must stay equal.
    redactor = Redactor(TableCache().key)
    with (
        progress.step("Taking the values out of the dump"),
        open_source(_reopened(raw.heap), Progress(), allow_truncated=True, shown=Path("the dump")) as source,
    ):
        redactor.copy_dump(source, saved.heap)
    if fault := redactor.copy_sidecar(_reopened(raw.names), saved.names):
        raise CaptureError(f"The dump's file of names {fault}, so no file was written.", "Try again.")


def _reopened(file: IO[bytes]) -> Path:
    file.flush()
    file.seek(0)
    return Path(f"/dev/fd/{file.fileno()}")
