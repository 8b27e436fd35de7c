"""File locks. The kernel frees them when their holder dies, so unlike a pid they are never stale.

The filelock package has no locks that readers share, or that a child process inherits.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heapgraph.common.errors import UsageError

if sys.platform != "win32":
    import fcntl


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Hold the lock of a file or folder. A child that inherits the descriptor keeps it until it ends."""
    descriptor = os.open(path, os.O_RDONLY) if path.is_dir() else _open(path)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        return not _take(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


class SharedLock:
    """One client's hold on a lock that many share. Holds nest, and may come from several threads."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._guard = threading.Lock()
        self._holds = 0
        self._descriptor = -1

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._guard:
            if not self._holds:
                self._descriptor = _open(self._path)
                fcntl.flock(self._descriptor, fcntl.LOCK_SH)
            self._holds += 1
        try:
            yield
        finally:
            with self._guard:
                self._holds -= 1
                if not self._holds:
                    os.close(self._descriptor)

    @contextmanager
    def alone(self, timeout: float) -> Iterator[bool]:
        """Whether all others let go within `timeout` seconds. If so, newcomers wait until the block ends."""
        with self.held():
            deadline = time.monotonic() + timeout
            try:
                while not (taken := _take(self._descriptor, fcntl.LOCK_EX)) and time.monotonic() < deadline:
                    time.sleep(0.05)
                yield taken
            finally:
                # Also after a refusal: the kernel drops the shared lock before it tries the exclusive one.
                fcntl.flock(self._descriptor, fcntl.LOCK_SH)


def _open(path: Path) -> int:
    if sys.platform == "win32":
        raise UsageError("heapgraph cannot lock its files on Windows.", "Run it under WSL.")
    return os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
