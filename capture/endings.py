"""Tells how a process ended, although only its parent is told its status."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.capture import agent, processes
from heapgraph.common.timeline import Ending

# Ruby runs its `at_exit` handlers on these, and then ends by the signal.
_ORDERLY_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_SHELL_SIGNAL_BASE = 128
_POLL_SECONDS = 0.05


class EndingWatch:
    """Make it while the process lives."""

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._socket = agent.socket_of(process)

    def ending(self, timeout: float = 0) -> Ending:
        """A connection closes a little before its process is gone, which is what `timeout` is for."""
        deadline = time.monotonic() + timeout
        while processes.is_alive(self._process):
            if time.monotonic() >= deadline:
                return "running"
            time.sleep(_POLL_SECONDS)
        if (number := self._signal_of_zombie()) is not None:
            return _by_signal(number)
        # The agent removes its socket when Ruby exits in order.
        return "killed" if self._socket and self._socket.exists() else "exited"

    def _signal_of_zombie(self) -> int | None:
        """Linux shows the status of a process whose parent has not collected it yet."""
        with suppress(OSError, ValueError, psutil.Error):
            if self._process.is_running():
                return int(Path(f"/proc/{self._process.pid}/stat").read_bytes().split()[-1]) & 0x7F
        return None


def ending_of_status(status: int) -> Ending:
    """`status` is as a shell gives it."""
    number = status - _SHELL_SIGNAL_BASE
    return _by_signal(number if 0 < number < signal.NSIG else 0)


def _by_signal(number: int) -> Ending:
    return "killed" if number and number not in _ORDERLY_SIGNALS else "exited"
