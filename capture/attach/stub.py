"""What an attach puts into a process: a page of code, and a mailbox with a Ruby script and its reply.

The code is a postponed job that starts a thread, which runs the script. No Ruby code runs in the application's own
threads, since Ruby would swallow a `Timeout::Error` that is raised into a job.
"""

import errno
import mmap
import os
import signal
import struct
from collections.abc import Callable

from heapgraph.capture import processes
from heapgraph.capture.attach.errors import WITHOUT_ATTACHING, NotNowError
from heapgraph.capture.attach.interpreter import Interpreter
from heapgraph.capture.attach.machine_code import (
    AddressOf,
    Slot,
    call,
    return_if_zero,
    routine,
    store_byte,
    store_result,
)
from heapgraph.capture.attach.signal_frame import SignalFrame
from heapgraph.common.errors import CaptureError

# Far from where Linux puts anything. From Ruby 3.3 on, each job function takes one of 32 places for good.
# At a fixed address, any number of attaches share one.
CODE = range(0x6865_6170_0000, 0x6865_6170_1000)
_MAILBOX = range(CODE.stop, CODE.stop + (1 << 20))
_REGIONS = {
    CODE: ("r-xp", mmap.PROT_READ | mmap.PROT_EXEC),
    _MAILBOX: ("rw-p", mmap.PROT_READ | mmap.PROT_WRITE),
}

_ROUTINE_BYTES = 512
_JOB, _START, _THREAD, _EVALUATE, _REGISTER, _NAMES = CODE[::_ROUTINE_BYTES][:6]
_NAME_BYTES = 32
_NAME_LIST = ("alive?", "RubyVM::InstructionSequence", "compile", "eval", "%s")

_WANTED, _STATE, _IS_REGISTERED, _OWNER, _SIGACTION = _MAILBOX[::8][:5]
_REPLY, _REPLY_BYTES = _MAILBOX[1024], 1024
_SCRIPT = _REPLY + _REPLY_BYTES
_WAITING, _RUNNING, _DONE = range(3)

_MMAP, _RT_SIGACTION = 9, 13
_MAP_FIXED_NOREPLACE = 0x100000
_HANDLED_BY_RUBY = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGCHLD")


class Stub:
    def __init__(self, ruby: Interpreter) -> None:
        self._ruby, self._memory = ruby, ruby.memory
        self._code = _assemble(lambda name: ruby.symbol(name).start)
        for each in self._memory.mappings:
            is_ours = each.addresses in _REGIONS and _REGIONS[each.addresses][0] == each.access
            if each.addresses.start < _MAILBOX.stop and each.addresses.stop > CODE.start and not is_ours:
                raise CaptureError(
                    f"Process {ruby.pid} uses the address {CODE.start:#x}, which attaching needs.",
                    WITHOUT_ATTACHING,
                )

    def post(self, frame: SignalFrame, script: bytes) -> None:
        """Leave the script for the job, unless the process is still running that of an earlier attach."""
        for addresses, (_, protection) in _REGIONS.items():
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED_NOREPLACE
            result = frame.syscall(_MMAP, addresses.start, len(addresses), protection, flags, -1, 0)
            if result not in (addresses.start, -errno.EEXIST) and not self._memory.read(addresses.start, 1):
                reason = os.strerror(-result) if result < 0 else "the address is taken"
                raise CaptureError(
                    f"Process {self._ruby.pid} could not map memory for the attach: {reason}.",
                    WITHOUT_ATTACHING,
                )
        # A fork has its parent's mailbox, without the thread.
        owner = struct.pack("<q", processes.inner_pid(self._ruby.pid))
        if self._state == _RUNNING and self._memory.read(_OWNER, len(owner)) == owner:
            return
        self._memory.write(CODE.start, self._code)
        self._memory.write(_SCRIPT, script + b"\0")
        self._memory.write(_OWNER, owner)
        self._memory.write(_REPLY, b"\0")
        self._memory.write(_STATE, bytes([_WAITING]))
        self._memory.write(_WANTED, b"\1")

    def register(self, frame: SignalFrame) -> None:
        """Have Ruby run the job at its next safe point. However often it runs, it starts one thread."""
        frame.call(_REGISTER)
        if self._memory.read(_IS_REGISTERED, 1) == b"\0":
            raise NotNowError(
                self._ruby.pid, "C extensions have filled its table of postponed jobs", WITHOUT_ATTACHING
            )

    def wake_main_thread(self, frame: SignalFrame) -> None:
        """Ruby's own signal handler does this. It is told of a SIGVTALRM, for which no trap can exist."""
        for name in _HANDLED_BY_RUBY:
            failure = frame.syscall(_RT_SIGACTION, signal.Signals[name], 0, _SIGACTION, 8)
            [handler] = self._memory.unpack("<Q", _SIGACTION)
            if not failure and handler in self._ruby.code:
                frame.call(handler, signal.SIGVTALRM)
                return

    def withdraw(self) -> None:
        """A job that has not run yet will then do nothing."""
        self._memory.write(_WANTED, b"\0")

    @property
    def has_started(self) -> bool:
        return self._state != _WAITING

    @property
    def reply(self) -> str | None:
        """The script's value, once its thread has ended. Empty if that could not start, or was killed."""
        return self._memory.text(_REPLY, _REPLY_BYTES) if self._state == _DONE else None

    @property
    def _state(self) -> int:
        return self._memory.read(_STATE, 1)[0]


def _assemble(address_of: Callable[[str], int]) -> bytes:
    value, argument, method, failure = map(Slot, range(4))

    def name(text: str) -> int:
        return _NAMES + _NAME_BYTES * _NAME_LIST.index(text)

    def send(message: str, arguments: int) -> bytes:
        return call(address_of("rb_intern"), name(message), into=method) + call(
            address_of("rb_funcallv"), value, method, arguments, AddressOf(argument), into=value
        )

    parts = {
        _JOB: routine(
            return_if_zero(_WANTED),
            store_byte(_WANTED, 0),
            store_byte(_STATE, _RUNNING),
            call(address_of("rb_protect"), _START, 0, AddressOf(failure)),
            return_if_zero(failure),
            store_byte(_STATE, _DONE),
        ),
        _START: routine(
            # A thread that starts after Ruby has ended all others would outlive the VM.
            call(address_of("rb_thread_main"), into=value),
            send("alive?", 0),
            return_if_zero(value),
            call(address_of("rb_thread_create"), _THREAD, 0),
        ),
        _THREAD: routine(call(address_of("rb_protect"), _EVALUATE, 0, 0), store_byte(_STATE, _DONE)),
        # rb_eval_string needs a caller in Ruby, which a new thread lacks.
        _EVALUATE: routine(
            call(address_of("rb_path2class"), name("RubyVM::InstructionSequence"), into=value),
            call(address_of("rb_utf8_str_new_cstr"), _SCRIPT, into=argument),
            send("compile", 1),
            send("eval", 0),
            call(address_of("rb_string_value_cstr"), AddressOf(value), into=argument),
            call(address_of("ruby_snprintf"), _REPLY, _REPLY_BYTES, name("%s"), argument),
        ),
        # From 3.3 on, this is rb_postponed_job_preregister and then rb_postponed_job_trigger.
        _REGISTER: routine(
            call(address_of("rb_postponed_job_register_one"), 0, _JOB, 0), store_result(_IS_REGISTERED)
        ),
        _NAMES: b"".join(each.encode().ljust(_NAME_BYTES, b"\0") for each in _NAME_LIST),
    }
    return b"".join(parts[address].ljust(_ROUTINE_BYTES, b"\xcc") for address in sorted(parts))
