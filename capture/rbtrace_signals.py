"""SIGURG makes rbtrace read its queue, but only in the thread that takes the signal, once that thread runs."""

import signal
import time
from contextlib import suppress

import psutil

from heapgraph.capture import processes

# Ruby before 3.3 keeps the native thread of an ended Thread for three seconds, for reuse. A signal
# handler there would write to that Thread's state, which the GC may have freed.
_THREAD_CACHE_SECONDS = 3.2


class Signaller:
    """Call `signal` repeatedly until the process answers one command.

    The main thread may be blocked for good, so each other thread gets a signal too: as soon as it
    is seen to run, or when it has been idle for longer than an ended thread could be.
    """

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._first_seen: dict[int, tuple[float, object]] = {}
        self._signalled: set[int] = set()

    def signal(self) -> None:
        self._send(self._process.pid)
        with suppress(psutil.NoSuchProcess):
            for thread in self._process.threads():
                with suppress(psutil.NoSuchProcess):
                    if thread.id not in self._signalled and self._is_due(thread.id, thread.user_time):
                        self._send(thread.id)

    def _is_due(self, thread: int, cpu_seconds: float) -> bool:
        now, activity = time.monotonic(), (cpu_seconds, psutil.Process(thread).num_ctx_switches())
        since, first_activity = self._first_seen.setdefault(thread, (now, activity))
        return activity != first_activity or now - since > _THREAD_CACHE_SECONDS

    def _send(self, thread: int) -> None:
        # While a signal to the whole process is pending, as on a busy machine, further ones merge with it.
        self._signalled.add(thread)
        processes.signal_thread(self._process.pid, thread, signal.SIGURG)
