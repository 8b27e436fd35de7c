"""Removes what a hunt no longer needs, and tells what it left."""

import shlex
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from heapgraph.api.dump import Dump
from heapgraph.api.graph import Graph
from heapgraph.common.errors import HeapgraphError, NotFoundError
from heapgraph.common.sizes import size
from heapgraph.common.timeline import has_ended, timeline_files
from heapgraph.common.users import whoami

# Earlier hunts' dumps leave the store beyond this, oldest first. Their files are loaded again when asked for.
MAX_EARLIER_BYTES = 200_000_000
_SILENT_SECONDS = 3600


class Housekeeping:
    """Make it before a hunt takes its first dump."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._started = datetime.now(UTC)

    def tidy(self, taken: Collection[Path], kept: Collection[Path]) -> None:
        """Remove the dumps in `taken` that are not in `kept`. No failure here may cost the hunt its answer."""
        unneeded = {path.absolute() for path in taken} - {path.absolute() for path in kept}
        try:
            for path in unneeded:
                _remove(path)
            loaded = self._graph.dumps() if taken else []
            own = [dump for dump in loaded if self._is_own(dump, taken)]
            gone = [dump for dump in own if Path(dump.info.source) in unneeded]
            _drop(self._graph, gone + self._overflow([dump for dump in loaded if dump not in own]))
            if kept:
                self._graph.progress.note(self._account(kept, [dump for dump in own if dump not in gone]))
        except (HeapgraphError, OSError) as error:
            self._graph.progress.warn(f"Not all dumps that are no longer needed were removed: {error}")

    def _is_own(self, dump: Dump, taken: Collection[Path]) -> bool:
        is_recent = datetime.fromisoformat(dump.info.loaded_at) >= self._started
        return is_recent and dump.info.source in {str(path.absolute()) for path in taken}

    def _overflow(self, others: Sequence[Dump]) -> list[Dump]:
        total, overflow = 0, []
        for dump in reversed([dump for dump in others if self._is_spare_copy(dump)]):
            total += self._stored_bytes(dump)
            if total > MAX_EARLIER_BYTES:
                overflow.append(dump)
        return overflow

    def _is_spare_copy(self, dump: Dump) -> bool:
        """An earlier hunt's dump whose file is still there, and that nobody has since loaded whole or tagged."""
        source = Path(dump.info.source)
        if dump.info.has_objects or dump.tags or not _is_mine(dump):
            return False
        with suppress(OSError):
            modified = datetime.fromtimestamp(source.stat().st_mtime, UTC).isoformat(timespec="milliseconds")
            return (
                modified == dump.info.modified_at
                and datetime.fromisoformat(dump.info.loaded_at) < self._started
                and any(map(_is_finished, timeline_files(source)))
            )
        return False

    def _stored_bytes(self, dump: Dump) -> int:
        return dump.store.loader.stored_bytes(dump.name)

    def _account(self, kept: Collection[Path], stored: Sequence[Dump]) -> str:
        parents = {path.parent for path in kept}
        folders = sorted(str(folder) for folder in parents if parents.isdisjoint(folder.parents))
        on_disk = sum(file.stat().st_size for path in kept for file in _with_sidecars(path))
        left = f"Left {size(on_disk)} of dumps in {', '.join(folders)}"
        removal = f"rm -r {shlex.join(folders)}"
        if stored:
            left += f", and {size(sum(map(self._stored_bytes, stored)))} in the store"
            removal += f"; heapgraph drop {shlex.join(dump.name for dump in stored)}"
        return f"{left}. To remove them: {removal}"


def _is_finished(timeline: Path) -> bool:
    """A hunt that still runs needs its dumps. A killed hunt wrote no last record, and has stopped writing."""
    is_silent = time.time() - timeline.stat().st_mtime > _SILENT_SECONDS
    return is_silent or has_ended(timeline)


def drop_all(graph: Graph) -> list[str]:
    """Return the names that were dropped. On a server that others may share, only this user's dumps are."""
    loaded = graph.dumps()
    dropped = [dump for dump in loaded if graph.database.server or _is_mine(dump)]
    if others := len(loaded) - len(dropped):
        graph.progress.note(f"Dumps that others loaded stay: {others}. Name them to drop them.")
    # A dump that was loaded whole is dropped by rebuilding the store from the others, so those go last.
    _drop(graph, sorted(dropped, key=lambda dump: (dump.info.has_objects, dump.info.objects)))
    return [dump.name for dump in dropped]


def _is_mine(dump: Dump) -> bool:
    return dump.info.loaded_by == whoami()


def _drop(graph: Graph, dumps: Sequence[Dump]) -> None:
    for dump in dumps:
        with suppress(NotFoundError):  # another command has dropped it meanwhile
            graph.drop(dump.name)


def _with_sidecars(dump: Path) -> list[Path]:
    return [file for file in dump.parent.iterdir() if f"{file.name}.".startswith(f"{dump.name}.")]


def _remove(dump: Path) -> None:
    for file in _with_sidecars(dump):
        file.unlink()
    if not any(dump.parent.iterdir()):
        dump.parent.rmdir()
