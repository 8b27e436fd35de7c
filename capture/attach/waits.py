"""Which system calls a signal may cut short without the application noticing.

Ruby starts most of its waits again after EINTR, once it has run its postponed jobs. But C's `sleep` would end, and
`IO#sysread`, `IO#syswrite` and the opening of a FIFO would raise.
"""

import errno
from itertools import pairwise

from heapgraph.capture.attach.interpreter import Interpreter
from heapgraph.capture.attach.ptrace import Registers, Tracee

_READ, _FUTEX, _RESTART_SYSCALL = 0, 202, 219
_EPOLL = (232, 281, 441)  # epoll_wait, epoll_pwait, epoll_pwait2
_ON_DESCRIPTORS = (23, 270)  # select, pselect6
_RETRIED = (43, 288, 61, 247, 73, 271, _FUTEX, *_EPOLL)  # accept, accept4, wait4, waitid, flock, ppoll
_RECEIVES = (_READ, 45, 47)  # recvfrom, recvmsg
_FUTEX_WAIT_BITSET = 9
_ERESTARTNOHAND = 514
_UNFINISHED = (-512, -513, -_ERESTARTNOHAND, -516, -errno.EINTR)  # the kernel's ERESTART codes
_LINE_BUFFER_BYTES = 8192  # what `gets` and `read` ask for
_READ_STACK_BYTES = 4096  # Ruby's frames from the method down to the system call fit in this


def waits_in(thread: Registers) -> int | None:
    """The system call that the stop has interrupted."""
    if thread.orig_rax < 0 or thread.rax not in _UNFINISHED:
        return None
    # After an earlier stop, a wait with a time limit goes on under another number, with the same arguments.
    is_futex = thread.rsi & 0x7F == _FUTEX_WAIT_BITSET and thread.r9 & 0xFFFFFFFF == 0xFFFFFFFF
    return _FUTEX if thread.orig_rax == _RESTART_SYSCALL and is_futex else int(thread.orig_rax)


def waits_on_futex(thread: Registers) -> bool:
    return waits_in(thread) == _FUTEX


def may_signal(thread: Registers, ruby: Interpreter) -> bool:
    call = waits_in(thread)
    if call in _ON_DESCRIPTORS:
        return bool(thread.rdi)  # without descriptors, it is some C library's sleep
    if call in _RECEIVES and ruby.version < (3, 0):  # its sockets and pipes block, and `sysread` polls first
        return True
    return call is None or call in _RETRIED or (call == _READ and _is_buffered_read(thread, ruby))


def hide_stop(tracee: Tracee) -> Registers:
    """Linux fails a few calls at any stop, such as a read from a socket with a time limit. This restarts them.

    Event loops expect that failure, and a restart would make their timers late.
    """
    thread = tracee.registers()
    if thread.rax == -errno.EINTR and waits_in(thread) not in (None, *_EPOLL):
        thread.rax = -_ERESTARTNOHAND
        tracee.set_registers(thread)
    return thread


def _is_buffered_read(thread: Registers, ruby: Interpreter) -> bool:
    """Tells `gets` and `read` from `sysread`, by the order in which Ruby has put two things on the stack.

    `sysread` sets up the read's buffer and size, and then has `rb_ensure` hold `rb_str_unlocktmp` around the read.
    The buffered methods set them up further in, or lock no string.
    """
    if thread.rdx != _LINE_BUFFER_BYTES:
        return False
    unlock, is_in_ruby = ruby.symbol("rb_str_unlocktmp").start, False
    for word, following in pairwise(ruby.memory.words(thread.rsp, _READ_STACK_BYTES)):
        if word == unlock:
            return False
        if is_in_ruby and (word, following) == (thread.rsi, thread.rdx):
            return True
        is_in_ruby = is_in_ruby or word in ruby.code  # before that, the C library has saved its arguments
    return False
