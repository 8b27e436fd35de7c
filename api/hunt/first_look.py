"""What a process holds when a hunt begins. After days of running, its leak is likely to be among that."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from heapgraph.api.graph import Graph
from heapgraph.api.leaks.accumulations import accumulations_in
from heapgraph.api.stored import StoredDump
from heapgraph.capture.files import dump_folder
from heapgraph.capture.live import LiveProcess
from heapgraph.common.errors import HeapgraphError
from heapgraph.common.sizes import size
from heapgraph.diagnosis.parameters import DEFAULTS

_MAX_SHOWN = 5


class FirstLook:
    """It has a dump of its own, since the verdict's dumps wait for the warm-up. That is loaded in the background."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._cleanup = ExitStack()
        self._loading: Future[None] | None = None

    def take(self, process: LiveProcess, folder: Path) -> None:
        try:
            dump_folder(folder)
            own = self._cleanup.enter_context(TemporaryDirectory(prefix="first-look-", dir=folder))
            process.dump(file := Path(own) / f"{process.pid}-at-first{process.suffix}")
        except (HeapgraphError, OSError):
            return  # the hunt's own dumps meet the same obstacle, and report it
        pool = self._cleanup.enter_context(ThreadPoolExecutor(1))
        self._loading = pool.submit(self._show, process.pid, file)

    def close(self) -> None:
        """Wait until it has been shown, and the store is free for the hunt."""
        if self._loading:
            self._loading.result()
        self._cleanup.close()

    def _show(self, pid: int, file: Path) -> None:
        progress = self._graph.progress
        try:
            dump = StoredDump.load_alone(self._graph._store, file)
            try:
                largest = sorted(accumulations_in(dump, DEFAULTS), key=lambda row: -row["bytes"])[:_MAX_SHOWN]
            finally:
                self._graph.drop(dump.name)
        except HeapgraphError as error:
            progress.warn(f"What process {pid} holds already cannot be shown. {error.message}")
            return
        if not largest:
            progress.note(f"Process {pid} holds no large accumulation so far.")
            return
        progress.note(f"The most that process {pid} holds already. The hunt goes on, to see what grows:")
        for row in largest:
            objects = f" ×{row['objects']:,}" if row["objects"] > 1 else ""
            progress.note(f"  {size(row['bytes']):>8}  {row['path']}{objects}")
