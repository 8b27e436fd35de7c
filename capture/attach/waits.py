"""Which system calls a signal may cut short without the application noticing.

Ruby starts most of its waits again after EINTR, once it has run its postponed jobs. But C's `sleep` would end, and
`IO#sysread`, `IO#syswrite` and the opening of a FIFO would raise.
"""

import errno
import select
import socket
from contextlib import suppress
from itertools import dropwhile, pairwise
from pathlib import Path

from heapgraph.capture import processes
from heapgraph.capture.attach.interpreter import Interpreter
from heapgraph.capture.attach.ptrace import Registers, Tracee

_READ, _POLL, _FUTEX, _RESTART_SYSCALL = 0, 7, 202, 219
_EVENT_LOOPS = (232, 281, 441, 426)  # epoll_wait, epoll_pwait, epoll_pwait2, io_uring_enter
_ON_DESCRIPTORS = (23, 270)  # select, pselect6
_RETRIED = (43, 288, 61, 247, 73, 271, _FUTEX, *_EVENT_LOOPS)  # accept, accept4, wait4, waitid, flock, ppoll
_RECEIVES = (_READ, 45, 47)  # recvfrom, recvmsg
_FLAGS_OF_RECEIVES = {45: 3, 47: 2}  # which argument has them
_WRITES = (1, 20, 44, 46, 40)  # write, writev, sendto, sendmsg, sendfile
# The reads, writes, accepts and connects of sockets with a time limit; semop, semtimedop and rt_sigtimedwait.
_FAILED_BY_A_STOP = (*_RECEIVES, 19, 299, 1, 20, 44, 46, 43, 288, 42, 65, 220, 128)
_FUTEX_WAIT_BITSET = 9
_ERESTARTNOHAND = 514
_UNFINISHED = (-512, -513, -_ERESTARTNOHAND, -516, -errno.EINTR)  # the kernel's ERESTART codes
_LINE_BUFFER_BYTES = 8192  # what `gets` and `read` ask for
_POLL_STACK_BYTES = 256
_READ_STACK_BYTES = 4096  # Ruby's frames from the method down to the system call fit in this


def waits_in(thread: Registers) -> int | None:
    """The system call that the stop has interrupted."""
    if thread.orig_rax < 0 or thread.rax not in _UNFINISHED:
        return None
    if thread.orig_rax != _RESTART_SYSCALL:
        return int(thread.orig_rax)
    # After an earlier stop, some waits go on under this number, and only their arguments tell them apart.
    if thread.rsi & 0x7F == _FUTEX_WAIT_BITSET and thread.r9 & 0xFFFFFFFF == 0xFFFFFFFF:
        return _FUTEX
    return _POLL if thread.rsi == 1 else _RESTART_SYSCALL


def is_transferring(pid: int) -> bool:
    """Whether the main thread waits in a call that a mere stop would end with part of its bytes."""
    if not (processes.status_field(pid, "State") or "").startswith(
        "S"
    ):  # a stopped thread shows its last call too
        return False
    with suppress(FileNotFoundError, ValueError):  # it has woken
        call, *arguments = (int(word, 0) for word in Path(f"/proc/{pid}/syscall").read_text().split())
        flags = _FLAGS_OF_RECEIVES.get(call)
        return call in _WRITES or (flags is not None and bool(arguments[flags] & socket.MSG_WAITALL))
    return False


def waits_on_futex(thread: Registers) -> bool:
    return waits_in(thread) == _FUTEX


def may_signal(thread: Registers, ruby: Interpreter) -> bool:
    call = waits_in(thread)
    if call in _ON_DESCRIPTORS:
        return bool(thread.rdi)  # without descriptors, it is some C library's sleep
    if call in _RECEIVES and ruby.version < (3, 0):  # its sockets and pipes block, and `sysread` polls first
        return True
    if call == _READ:
        return thread.rdx == _LINE_BUFFER_BYTES and _is_buffered_read(thread, ruby)
    if call == _POLL:
        return _is_rubys_poll_for_input(thread, ruby) and _is_buffered_read(thread, ruby)
    return call is None or call in _RETRIED


def hide_stop(tracee: Tracee) -> Registers:
    """Linux fails a few calls at any stop, such as a read from a socket with a time limit. This restarts them.

    Event loops expect that failure, and a restart would make their timers late.
    """
    thread = tracee.registers()
    if thread.rax == -errno.EINTR and thread.orig_rax in _FAILED_BY_A_STOP:
        thread.rax = -_ERESTARTNOHAND
        tracee.set_registers(thread)
    return thread


def _is_rubys_poll_for_input(thread: Registers, ruby: Interpreter) -> bool:
    """Ruby polls like this when a descriptor that does not block has nothing to read.

    Its one request lies in its own frame, just above the address to which `poll` returns.
    """
    if thread.rsi != 1 or not 0 < (distance := thread.rdi - thread.rsp) < _POLL_STACK_BYTES:
        return False
    [events] = ruby.memory.unpack("<4xh", thread.rdi)
    return events == select.POLLIN and any(
        word in ruby.code for word in ruby.memory.words(thread.rsp, distance)
    )


def _is_buffered_read(thread: Registers, ruby: Interpreter) -> bool:
    """Tells `gets` and `read` from `sysread`, by where on the stack Ruby has put the buffer and its size.

    `sysread` sets them up, and then has `rb_ensure` hold `rb_str_unlocktmp` around the read. `read` sets them up
    again further in, and `gets` locks no string.
    """
    words = ruby.memory.words(thread.rsp, _READ_STACK_BYTES)
    # Before Ruby's frames, the C library has saved its arguments.
    words = list(dropwhile(lambda word: word not in ruby.code, words))
    buffers = {at: word for at, (word, size) in enumerate(pairwise(words)) if size == _LINE_BUFFER_BYTES}
    if (unlock := ruby.symbol("rb_str_unlocktmp").start) not in words:
        return bool(buffers)
    border = words.index(unlock)
    inner = {buffer for at, buffer in buffers.items() if at < border}
    return any(buffer in inner for at, buffer in buffers.items() if at > border)
