"""Several dumps, some time apart."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from heapgraph.capture.agent import ProcessEndedError
from heapgraph.capture.files import next_dump
from heapgraph.capture.live import LiveProcess
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.sidecars import sidecar_of


@dataclass(frozen=True)
class Captured:
    """One dump on disk."""

    pid: int
    via: str
    file: Path
    names: Path | None
    bytes: int
    seconds: float


def default_folder(pid: int) -> Path:
    return Path(f"heap-{pid}-{datetime.now():%Y%m%d-%H%M%S}")


def in_rounds(count: int, wait: Callable[[int], bool]) -> Iterator[int]:
    """The loop of `capture`, `run` and `hunt`. It yields the number of each round of dumps that is due.

    `wait` passes the time before that round, and says whether there is still anything to dump.
    """
    for number in range(1, count + 1):
        if not wait(number):
            return
        yield number


def take(process: LiveProcess, path: Path, gc: bool, fork: bool) -> Captured:
    start = time.monotonic()
    process.dump(path, gc=gc, fork=fork)
    seconds = round(time.monotonic() - start, 3)
    return Captured(process.pid, process.via, path, sidecar_of(path), path.stat().st_size, seconds)


def take_series(
    processes: Sequence[LiveProcess], to: Path, count: int, every: float, gc: bool, fork: bool
) -> list[Captured]:
    """Write to the file `to` if it has an extension, and otherwise to numbered files in that folder.

    Several processes are dumped in turn, and their files begin with their pids.
    """
    if is_one_file(to):
        if count > 1:
            raise UsageError(f"{count} dumps do not fit in the one file {to}.", "Name a folder instead.")
        return [take(processes[0], to, gc, fork)]
    taken: list[Captured] = []
    living, progress = list(processes), processes[0].progress

    def wait(number: int) -> bool:
        if number > 1:
            with progress.step(f"Waiting {every:g} s for dump {number} of {count}"):
                time.sleep(every)
        return bool(living)

    for _ in in_rounds(count, wait):
        for process in living[:]:
            prefix = f"{process.pid}-" if len(processes) > 1 else ""
            try:
                taken.append(take(process, next_dump(to, process.suffix, prefix), gc, fork))
            except CaptureError as error:
                living.remove(process)
                if living and isinstance(error, ProcessEndedError):
                    progress.warn(error.message)
                elif taken:
                    whole = f"{error.message} The earlier dumps are whole, in {to}."
                    raise CaptureError(whole, error.hint) from None
                else:
                    raise
    return taken


def is_one_file(to: Path) -> bool:
    return bool(to.suffix) and not to.is_dir()
