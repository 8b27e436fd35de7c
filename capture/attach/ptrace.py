"""The few ptrace requests that leave a thread unharmed if its tracer dies at any moment. For x86-64.

A debugger's PTRACE_ATTACH sends SIGSTOP, and its breakpoints and single steps send SIGTRAP. Without the tracer, those
stop or kill the process. PTRACE_SEIZE, PTRACE_INTERRUPT and marked system call stops send nothing.
"""

import ctypes
import errno
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path

from heapgraph.capture import processes
from heapgraph.capture.attach.errors import NotNowError, refusal

_GETREGS, _SETREGS, _SYSCALL, _SEIZE, _INTERRUPT = 12, 13, 24, 0x4206, 0x4207
_MARK_SYSCALL_STOPS = 1  # PTRACE_O_TRACESYSGOOD
_SYSCALL_STOP = signal.SIGTRAP | 0x80
_EVENT_STOP = 128
_ANY_THREAD = 0x40000000  # __WALL
_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.00002, 0.005

_libc = ctypes.CDLL(None, use_errno=True)


class Registers(ctypes.Structure):
    """The kernel's user_regs_struct. `orig_rax` is the system call that the thread is in, or else -1."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi"),
            *(
                "rdi",
                "orig_rax",
                "rip",
                "cs",
                "eflags",
                "rsp",
                "ss",
                "fs_base",
                "gs_base",
                "ds",
                "es",
                "fs",
                "gs",
            ),
        )
    )


class Stop(Enum):
    INTERRUPTED = auto()
    SYSCALL = auto()  # at its entry or its exit
    SIGNAL = auto()


class Tracer:
    """Traces the threads of one process. Its waits raise TimeoutError at the deadline."""

    def __init__(self, pid: int, deadline: float) -> None:
        self.pid = pid
        self.deadline = deadline

    def run(self, work: Callable[["Tracer"], None]) -> None:
        """Do the work on a thread of its own, whose end detaches.

        So the kernel lets go of the process after a success in the same way as after a SIGKILL.
        """
        with _unsuspendable(), ThreadPoolExecutor(1) as pool:
            task = Path(f"/proc/self/task/{pool.submit(threading.get_native_id).result()}")
            try:
                pool.submit(work, self).result()
            finally:
                self.deadline = 0  # after Ctrl-C, the work is still waiting
                pool.shutdown()
                while task.exists():
                    time.sleep(_FIRST_PAUSE_SECONDS)

    def interrupt(self, thread_id: int) -> "Tracee":
        """Ask a thread to stop. Raises ProcessLookupError if it has ended."""
        tracee = Tracee(self, thread_id)
        try:
            tracee.request(_SEIZE, _MARK_SYSCALL_STOPS)
        except PermissionError:
            if (processes.status_field(thread_id, "State") or "X")[0] in "XZ":
                raise ProcessLookupError from None
            if thread_id != self.pid:
                raise NotNowError(self.pid, "one of its threads cannot be stopped") from None
            raise refusal(self.pid) from None
        tracee.request(_INTERRUPT)
        return tracee


class Tracee:
    """One traced thread."""

    def __init__(self, tracer: Tracer, thread_id: int) -> None:
        self._tracer, self._id = tracer, thread_id
        self._signal = 0  # that it was about to take when it stopped

    def registers(self) -> Registers:
        registers = Registers()
        self.request(_GETREGS, ctypes.addressof(registers))
        return registers

    def set_registers(self, registers: Registers) -> None:
        """All change in one step."""
        self.request(_SETREGS, ctypes.addressof(registers))

    def step(self) -> Stop:
        """Run to the next system call or signal. Every signal is passed on."""
        self.request(_SYSCALL, self._signal)
        return self.wait()

    def wait(self) -> Stop:
        # Without WNOWAIT, the thread would lose the signal that it stopped for if the tracer died.
        flags = os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG | _ANY_THREAD
        pause = _FIRST_PAUSE_SECONDS
        while time.monotonic() < self._tracer.deadline:
            try:
                if news := os.waitid(os.P_PID, self._id, flags):
                    return self._stop_of(news)
            except ChildProcessError:  # another thread has called exec
                raise ProcessLookupError from None
            time.sleep(pause)
            pause = min(pause * 1.5, _MAX_PAUSE_SECONDS)
        raise TimeoutError

    def request(self, number: int, data: int = 0) -> None:
        if _libc.ptrace(number, self._id, ctypes.c_void_p(), ctypes.c_void_p(data)) == -1:
            code = ctypes.get_errno()
            # A seccomp filter may answer that there is no such call.
            raise OSError(errno.EPERM if code == errno.ENOSYS else code, os.strerror(code))

    def _stop_of(self, news: os.waitid_result) -> Stop:
        if news.si_code != os.CLD_TRAPPED:
            raise ProcessLookupError
        event, number = divmod(news.si_status, 256)
        self._signal = 0
        if event == _EVENT_STOP and number != signal.SIGTRAP:
            pid = self._tracer.pid
            raise NotNowError(pid, "it is stopped", f"Let it go on first: kill -CONT {pid}")
        if event == _EVENT_STOP:
            return Stop.INTERRUPTED
        if number == _SYSCALL_STOP:
            return Stop.SYSCALL
        self._signal = number
        return Stop.SIGNAL


@contextmanager
def _unsuspendable() -> Iterator[None]:
    """Ctrl-Z would leave the traced threads standing."""
    before = None
    with suppress(ValueError):  # only Python's main thread may set a handler
        before = signal.signal(signal.SIGTSTP, signal.SIG_IGN)
    try:
        yield
    finally:
        if before is not None:
            signal.signal(signal.SIGTSTP, before)
