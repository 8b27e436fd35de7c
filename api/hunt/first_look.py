"""What a process holds when a hunt begins. After days of running, its leak is likely to be among that."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from heapgraph.capture.files import dump_folder
from heapgraph.capture.live import LiveProcess
from heapgraph.common.errors import HeapgraphError
from heapgraph.common.progress import Progress
from heapgraph.common.sizes import size

_MAX_SHOWN = 5


class FirstLook:
    """It has a dump of its own, since the verdict's dumps wait for the warm-up. That is read in the background."""

    def __init__(self, progress: Progress, memory: int | None) -> None:
        self._progress, self._memory = progress, memory
        self._cleanup = ExitStack()
        self._reading: Future[None] | None = None

    def take(self, process: LiveProcess, folder: Path) -> None:
        try:
            dump_folder(folder)
            own = self._cleanup.enter_context(TemporaryDirectory(prefix="first-look-", dir=folder))
            process.dump(file := Path(own) / f"{process.pid}{process.suffix}")
        except (HeapgraphError, OSError):
            return  # the hunt's own dumps meet the same obstacle, and report it
        pool = self._cleanup.enter_context(ThreadPoolExecutor(1))
        self._reading = pool.submit(self._show, process.pid, file)

    def close(self) -> None:
        """Wait until it has been shown, so that only one dump is analysed at a time."""
        if self._reading:
            self._reading.result()
        self._cleanup.close()

    def _show(self, pid: int, file: Path) -> None:
        from heapgraph.loader.largest_holders import largest_holders

        try:
            holders = largest_holders(file, _MAX_SHOWN, self._memory)
        except HeapgraphError as error:
            self._progress.warn(f"What process {pid} holds already cannot be shown. {error.message}")
            return
        if not holders:
            self._progress.note(f"No single object holds much of the heap of process {pid} so far.")
            return
        self._progress.note(f"Process {pid} holds most in these. The hunt goes on, to see which grow.")
        for each in holders:
            length = "" if each.length is None else f" of {each.length:,}"
            self._progress.note(
                f"  {size(each.retained_bytes):>8}  {each.share:4.0%} of the heap  {each.path}{length}"
            )
