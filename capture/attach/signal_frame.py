"""Runs code in another process's main thread, as the tail of a real signal handler.

The thread takes a SIGVTALRM, which Ruby handles with an empty function and lets no application trap. The kernel saves
all of the thread's state in a frame on its stack. The thread is caught as it asks to have that state back, with
rt_sigreturn, and sent on a detour that ends at the same request. The tracer never has anything to restore.
"""

import errno
import signal

from heapgraph.capture import processes
from heapgraph.capture.attach import waits
from heapgraph.capture.attach.errors import NotNowError
from heapgraph.capture.attach.interpreter import Interpreter
from heapgraph.capture.attach.ptrace import Registers, Stop, Tracee, Tracer

_RT_SIGRETURN, _GETPID = 15, 39
_ARGUMENTS = ("rdi", "rsi", "rdx", "r10", "r8", "r9")


class SignalFrame:
    """Only what is safe in a signal handler may be called, since the thread may be inside malloc or the GC."""

    def __init__(self, tracer: Tracer, ruby: Interpreter) -> None:
        self._thread = tracer.interrupt(ruby.pid)
        self.interrupted = _await_safe_state(self._thread, ruby)
        ruby.require_vm(self.interrupted)
        is_blocked = processes.has_signal(ruby.pid, "SigBlk", signal.SIGVTALRM)
        if is_blocked or not processes.catches(ruby.pid, signal.SIGVTALRM):
            raise NotNowError(ruby.pid, "its main thread takes no signals")
        processes.signal_thread(ruby.pid, ruby.pid, signal.SIGVTALRM)
        self._at_return = self._run_to_sigreturn()
        # The handler's return address, which leads to rt_sigreturn, still lies just below the stack pointer.
        [self._restorer] = ruby.memory.unpack("<Q", self._at_return.rsp - 8)

    def syscall(self, number: int, *arguments: int) -> int:
        """Returns its result, or the negated errno."""
        self._divert(number, self._restorer, self._at_return.rsp, arguments)
        self._thread.step()
        result: int = self._thread.registers().rax
        self._run_to_sigreturn(self._at_return.rsp)
        return result

    def call(self, function: int, argument: int = 0) -> None:
        # To skip the system call, its number would be -1, at which a seccomp filter may kill the process.
        self._divert(_GETPID, function, self._at_return.rsp - 8, (argument,))
        self._run_to_sigreturn(self._at_return.rsp)

    def _divert(self, syscall: int, then: int, stack: int, arguments: tuple[int, ...]) -> None:
        registers = Registers.from_buffer_copy(self._at_return)
        registers.orig_rax, registers.rip, registers.rsp = syscall, then, stack
        for name, value in zip(_ARGUMENTS, arguments, strict=False):
            setattr(registers, name, value)
        self._thread.set_registers(registers)

    def _run_to_sigreturn(self, stack: int | None = None) -> Registers:
        """The handlers of other signals may run in between, with frames of their own."""
        while True:
            if self._thread.step() is Stop.SYSCALL:
                found = self._thread.registers()
                if _is_entering(found) and found.orig_rax == _RT_SIGRETURN and stack in (None, found.rsp):
                    return found


def _await_safe_state(thread: Tracee, ruby: Interpreter) -> Registers:
    """A system call that must not be cut short is followed to its end."""
    stop = thread.wait()
    while True:
        if stop is not Stop.SIGNAL:
            found = waits.hide_stop(thread) if stop is Stop.INTERRUPTED else thread.registers()
            is_entering = stop is Stop.SYSCALL and _is_entering(found)
            if not is_entering and waits.may_signal(found, ruby):
                return found
        try:
            stop = thread.step()
        except TimeoutError:
            raise NotNowError(
                ruby.pid,
                "its main thread stays in a system call that a signal would end, such as C's sleep or a raw read",
                "Try again when it has work to do.",
            ) from None


def _is_entering(at_syscall: Registers) -> bool:
    return bool(at_syscall.rax == -errno.ENOSYS)
