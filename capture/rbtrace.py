"""A client of the rbtrace gem: commands go into a System V message queue, events come back as datagrams."""

import ctypes
import errno
import os
import socket
import struct
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgpack
import psutil

from heapgraph.capture import processes
from heapgraph.capture.agent import AGENT_FILE, ProcessEndedError
from heapgraph.capture.rbtrace_signals import Signaller
from heapgraph.common.errors import CaptureError

ANSWER_SECONDS = 10.0
MAX_COMMAND_BYTES = 255  # of rbtrace 0.4; a longer one jams the queue for good
_SIGNAL_SECONDS = 0.05
_IPC_CREAT, _IPC_EXCL, _IPC_NOWAIT = 0o1000, 0o2000, 0o4000

Event = list[Any]

# rbtrace's `eval` command joins a thread, which ends a `sleep` in the interrupted thread. The class part of
# an `add` selector is evaluated with no join. `false` adds no tracer, whose hooks would discard YJIT's code.
_EVALUATE = "::RBTrace::OUT.write((({code}) rescue $!).inspect);false."
# At the top level, so that the thread does not keep the locals of the interrupted method alive.
_CONNECT = (
    '::TOPLEVEL_BINDING.eval(%q[Thread.new{{|s|begin;require"socket.so";s=UNIXSocket.new("{path}");'
    "eval(s.gets);rescue Exception;s&.close;end}};0])"
)
# A thread inherits deferred interrupts, and an unkillable thread keeps the process from exiting.
_SERVE = (
    "Thread.handle_interrupt(Object => :immediate) {{ |;source| source = s.read({size}); "
    'defined?(Heapgraph::Agent) || eval(source, TOPLEVEL_BINDING, "(heapgraph)"); '
    "source = nil; Heapgraph::Agent.serve(s) }}\n"
)


def is_loaded(pid: int) -> bool:
    """Whether rbtrace is loaded. It sends no signal, since other programs may act on SIGURG."""
    return processes.has_loaded(pid, "rbtrace.so")


class Rbtrace:
    """A session with one process. Get it from `attached`."""

    def __init__(self, process: psutil.Process, queue: "_Queue", events: socket.socket) -> None:
        self._process = process
        self._queue = queue
        self._events = events
        self._unread: deque[Event] = deque()

    def tell(self, *command: str | int) -> None:
        """Send a command that has no reply. A signal can be missed, so await the reply to another."""
        self._queue.send(command)
        self.ask("attached", "attach", os.getpid())

    def ask(self, reply: str, *command: str | int) -> Event:
        """Send a command and return the arguments of its reply. Other events wait for `receive`."""
        self._queue.send(command)
        deadline = time.monotonic() + ANSWER_SECONDS
        signaller, next_signal = Signaller(self._process), 0.0
        while (now := time.monotonic()) < deadline:
            if now > next_signal:
                self._check_alive()
                signaller.signal()
                next_signal = now + _SIGNAL_SECONDS
            if event := self._read(_SIGNAL_SECONDS):
                if event[0] == reply:
                    return event[1:]
                self._unread.append(event)
        raise DeafError(
            f"Process {self._process.pid} has rbtrace but does not answer. It is deaf while all its "
            "threads wait in sleep, join or gets, and if it traps SIGURG itself.",
            "Give it work and try again, or load the agent, which always answers: see --attach and `heapgraph agent`.",
        )

    def evaluate(self, code: str) -> str:
        """Return the `inspect` of the code's value. The code runs in an application's thread: it must not block."""
        self.ask("add", "add", _EVALUATE.format(code=code), False)
        written = next((event for event in reversed(self._unread) if event[0] == "write"), None)
        if written is None:
            raise CaptureError(
                f"rbtrace in process {self._process.pid} ran no code for heapgraph.",
                "It does so only while it traces fewer than 100 methods.",
            )
        self._unread.remove(written)
        return str(written[1])

    def receive(self, timeout: float) -> Event | None:
        event = self._unread.popleft() if self._unread else self._read(timeout)
        if event is None:
            self._check_alive()
        return event

    def _read(self, timeout: float) -> Event | None:
        self._events.settimeout(timeout)
        try:
            event = msgpack.unpackb(self._events.recv(1 << 18), raw=True)
        except TimeoutError:
            return None
        return [item.decode(errors="replace") if isinstance(item, bytes) else item for item in event]

    def _check_alive(self) -> None:
        if not processes.is_alive(self._process):
            raise _ended(self._process.pid)


class DeafError(CaptureError):
    """The process did not read its queue in time."""


@contextmanager
def attached(process: psutil.Process) -> Iterator[Rbtrace]:
    """Attach for the length of the block. Whatever ends it, no tracer stays behind."""
    _check_reachable(process)
    with _event_socket(process) as events:
        queue = _Queue(process)
        session = Rbtrace(process, queue, events)
        owner = None
        try:
            owner = session.ask("attached", "attach", os.getpid())[0]
            if owner != os.getpid() and not psutil.pid_exists(owner):  # that client crashed
                session.ask("detached", "detach")
                owner = session.ask("attached", "attach", os.getpid())[0]
            if owner != os.getpid():
                raise _taken(process.pid)
            yield session
        finally:
            # Commands that were never read would otherwise run at some later signal.
            is_unread = ["attach", os.getpid()] in queue.take_back()
            if owner == os.getpid() or (owner is None and not is_unread):
                with suppress(CaptureError):  # it also detaches by itself once our socket is gone
                    session.ask("detached", "detach")
                queue.take_back()


def borrow_agent(process: psutil.Process) -> socket.socket:
    """Have the process run the agent for one connection, which is returned. rbtrace is free again by then."""
    source = AGENT_FILE.read_bytes()
    with ExitStack() as stack:
        session = stack.enter_context(attached(process))
        temporary = processes.root_of(process.pid) / "tmp"
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hg-", dir=temporary)))
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        server.bind(str(folder / "s"))
        server.listen()
        server.settimeout(ANSWER_SECONDS)
        _give(folder / "s", process)
        _give(folder, process)
        answer = session.evaluate(_CONNECT.format(path=f"/tmp/{folder.name}/s"))
        try:
            connection, _ = server.accept()
            connection.settimeout(ANSWER_SECONDS)
            connection.sendall(_SERVE.format(size=len(source)).encode() + source)
        except OSError:
            raise CaptureError(
                f"Process {process.pid} did not connect back to heapgraph. rbtrace answered: {answer}",
                "Check that it may start threads and use /tmp.",
            ) from None
        return connection


def _check_reachable(process: psutil.Process) -> None:
    pid = process.pid
    if sys.platform != "linux":
        raise CaptureError(
            "heapgraph can use rbtrace, which `trace` needs, only on Linux.",
            "Here, rbtrace's own command traces calls. `capture`, `watch` and `hunt` work through the agent.",
        )
    if os.geteuid() not in (0, process.uids().effective):
        raise CaptureError(
            f"Process {pid} belongs to another user.", "Run heapgraph as that user, or as root."
        )
    if not is_loaded(pid):
        raise CaptureError(
            f"Process {pid} has not loaded rbtrace.", 'Add `require "rbtrace"` to the program and restart it.'
        )
    if processes.inner_pid(pid) != pid or processes.has_own_namespace(pid, "ipc"):
        raise CaptureError(
            f"Process {pid} is in a container, whose rbtrace cannot be reached from outside.",
            "Run heapgraph in the container, or load the agent: see --attach and `heapgraph agent`.",
        )


@contextmanager
def _event_socket(process: psutil.Process) -> Iterator[socket.socket]:
    path = processes.root_of(process.pid) / "tmp" / f"rbtrace-{process.pid}.sock"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        if probe.connect_ex(str(path)) == 0:
            raise _taken(process.pid)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as events:
        try:
            path.unlink(missing_ok=True)
            os.fchmod(events.fileno(), 0o600)  # Linux gives the file the socket's mode
            events.bind(str(path))
        except OSError as error:
            raise CaptureError(f"Cannot listen on {path}: {error.strerror}.", "Remove that file.") from None
        try:
            _give(path, process)
            yield events
        finally:
            path.unlink(missing_ok=True)


def _give(path: Path, process: psutil.Process) -> None:
    os.chown(path, process.uids().effective, -1, follow_symlinks=False)


def _taken(pid: int) -> CaptureError:
    return CaptureError(f"Another rbtrace client is attached to process {pid}.", "End that one first.")


def _ended(pid: int) -> CaptureError:
    return ProcessEndedError(f"Process {pid} has ended.", "See its log, then run: heapgraph ps")


class _Queue:
    """The process's command queue, whose key is its negated pid."""

    def __init__(self, process: psutil.Process) -> None:
        self._pid = process.pid
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._libc.msgrcv.restype = ctypes.c_ssize_t
        uid = process.uids().effective
        if uid == os.geteuid():  # rbtrace itself would let every user write to it
            self._libc.msgget(-self._pid, _IPC_CREAT | _IPC_EXCL | 0o600)
        self._refuse_foreign(uid)
        deadline, signaller = time.monotonic() + ANSWER_SECONDS, Signaller(process)
        while (found := self._libc.msgget(-self._pid, 0)) < 0 and time.monotonic() < deadline:
            signaller.signal()
            time.sleep(_SIGNAL_SECONDS)
        if found < 0:
            raise DeafError(
                f"Process {self._pid} has rbtrace but opens no message queue.",
                "Give it work and try again. `ipcs -q` shows whether the system has run out of queues.",
            )
        self._id: int = found

    def send(self, command: tuple[str | int, ...]) -> None:
        packed = msgpack.packb(command)
        if len(packed) > MAX_COMMAND_BYTES:
            raise CaptureError(
                f"rbtrace takes commands of {MAX_COMMAND_BYTES} bytes, and this one has {len(packed)}.",
                "Shorten the method's name.",
            )
        message = struct.pack("l", 1) + packed
        if self._libc.msgsnd(self._id, message, ctypes.c_size_t(len(packed)), _IPC_NOWAIT) == 0:
            return
        if ctypes.get_errno() in (errno.EINVAL, errno.EIDRM):
            raise _ended(self._pid)
        raise CaptureError(
            f"Cannot send to the rbtrace queue of process {self._pid}: {os.strerror(ctypes.get_errno())}.",
            "Look at it with: ipcs -q",
        )

    def take_back(self) -> list[Event]:
        """Empty the queue, and return the commands that were in it."""
        commands = []
        buffer = ctypes.create_string_buffer(2048)
        start = struct.calcsize("l")
        room = ctypes.c_size_t(len(buffer) - start)
        while (size := self._libc.msgrcv(self._id, buffer, room, ctypes.c_long(0), _IPC_NOWAIT)) >= 0:
            with suppress(ValueError):
                commands.append(msgpack.unpackb(buffer.raw[start : start + size]))
        return commands

    def _refuse_foreign(self, uid: int) -> None:
        """Our first signal would run whatever someone else has left in the queue."""
        heading, *rows = (line.split() for line in Path("/proc/sysvipc/msg").read_text().splitlines())
        for queue in (dict(zip(heading, row, strict=True)) for row in rows):
            if int(queue["key"]) != -self._pid:
                continue
            if int(queue["cuid"]) not in (0, uid) or int(queue["qnum"]):
                raise CaptureError(
                    f"The rbtrace queue of process {self._pid} belongs to another user or holds commands "
                    "that are not ours. They would run if the process were signalled, so it was not.",
                    f"Look at it with `ipcs -q -i {queue['msqid']}`. A restart gives the process a new one.",
                )
