"""The client of the Ruby agent in agent/."""

import json
import os
import socket
import stat
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import psutil

from heapgraph.capture import disk_space, processes
from heapgraph.capture.connecting import connect
from heapgraph.capture.files import DumpFiles, copy_files, dump_files, whole_file
from heapgraph.capture.live import DeclinedError, DumpDeclinedError, LiveProcess, Stats, gc_figures
from heapgraph.common import native_profile
from heapgraph.common.errors import CaptureError
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.progress import Progress
from heapgraph.common.sizes import parse_size
from heapgraph.common.users import whoami

AGENT_FILE = Path(__file__).resolve().parent / "ruby" / "heapgraph_agent.rb"
PROTOCOL = 2
GREETING_SECONDS = 15.0
SILENCE_SECONDS = 180.0  # a full GC of a very large heap fits in this
DUMP_BYTES_PER_OBJECT = 300
_WITH_NAMES = 1.25  # a dump and its names together, at most
_REDACTED_COPIES = 2.2  # the raw dump and its copy, whose stand-ins are longer than most strings
_POLL_SECONDS = 0.2
_REOPENING_SECONDS = 3.0  # an agent replaces a socket that the application closed within this


def socket_of(process: psutil.Process) -> Path | None:
    """The agent's socket file for this pid, in a folder where no other user can have put it."""
    root = processes.root_of(process.pid)
    name = f"{processes.inner_pid(process.pid)}.sock"
    folders = []
    if chosen := os.environ.get("HEAPGRAPH_SOCKETS"):
        folders = [root / Path(chosen).absolute().relative_to("/")]
    else:
        with suppress(OSError):  # its root is closed to us, or has gone with it
            folders = [
                each for parent in ("tmp", "dev/shm") for each in root.glob(f"{parent}/heapgraph-[0-9]*")
            ]
    for folder in folders:
        with suppress(OSError):
            status = folder.lstat()
            is_socket = stat.S_ISSOCK((folder / name).lstat().st_mode)  # a link could lead out of a container
            private = stat.S_ISDIR(status.st_mode) and not status.st_mode & 0o077
            if private and status.st_uid in (0, process.uids().effective) and is_socket:
                return folder / name
    return None


def dial(process: psutil.Process) -> socket.socket | None:
    """Connect to the process's agent. A socket file proves nothing: it outlives a killed process."""
    if not (path := socket_of(process)):
        return None
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(GREETING_SECONDS)
    if connect(connection, path, process):
        return connection
    connection.close()
    return None


def dial_patiently(process: psutil.Process) -> socket.socket | None:
    """Like `dial`, but a process that has just daemonized gets the time to open its socket again."""
    if not socket_of(process):
        return None
    deadline = time.monotonic() + _REOPENING_SECONDS
    while time.monotonic() < deadline:
        if connection := dial(process):
            if not _is_reset(connection):
                return connection
            connection.close()
        time.sleep(_POLL_SECONDS)
    return None


def _is_reset(connection: socket.socket) -> bool:
    """A closed socket that the agent still waits on takes one more connection, and resets it."""
    connection.settimeout(_POLL_SECONDS)
    try:
        connection.recv(1, socket.MSG_PEEK)
    except ConnectionResetError:
        return True
    except TimeoutError:  # a busy process greets late
        pass
    return False


class AgentProcess(LiveProcess):
    """A process that runs the agent, whether it loaded it or was sent it through rbtrace."""

    suffix = ".json"

    def __init__(self, pid: int, connection: socket.socket, via: str, progress: Progress) -> None:
        super().__init__(pid, via, progress)
        self._connection = connection
        self._received = b""
        connection.settimeout(_POLL_SECONDS)
        greeting = self._greet()
        self.ruby_version = str(greeting.get("ruby_version"))
        # A container is not trusted with a file that stays, nor with naming the libraries to open.
        self._is_foreign = processes.has_own_namespace(pid, "mnt")
        self._is_profiled = greeting.get("profiles") is True and not self._is_foreign
        if greeting.get("protocol") != PROTOCOL:
            self.close()
            raise CaptureError(
                f"Process {self.pid} runs the agent of another version of heapgraph.",
                "Restart it with this version's gem, or with the file that `heapgraph agent` names.",
            )

    def dump(self, path: Path, *, gc: bool = True, fork: bool = True) -> None:
        began = time.time()
        self._dump(path, gc, fork)
        if self._is_profiled:
            self._save_profile(path, began)

    def dump_snapshot(self, path: Path, rise: int) -> dict[str, Any]:
        """Of the copy that waits near the top of a rise. Returns its `rss_bytes` and its threads' `activities`."""
        return self._dump(path, gc=False, fork=True, rise=rise)

    def _dump(self, path: Path, gc: bool, fork: bool, rise: int | None = None) -> dict[str, Any]:
        rewrite = self.redact or (copy_files if self._is_foreign else None)
        overhead = _WITH_NAMES * (_REDACTED_COPIES if rewrite else 1)
        budget = disk_space.budget(self.pid, path.parent, round(self._estimate(fork) * overhead))
        max_bytes = round(budget.max_bytes / overhead)
        with (
            dump_files(path, rewrite) as files,
            self.progress.step(f"Dumping process {self.pid} to {path}", unit="bytes") as advance,
        ):
            self.ask(_dump_command(gc, fork, max_bytes, rise))
            reply = self._fill(files, max_bytes, advance)
            if reply.get("is_too_large"):
                raise budget.exceeded()
            if reply.get("declined"):
                raise DumpDeclinedError(
                    f"Process {self.pid} was not dumped: {reply['error']}.", reply["hint"]
                )
            if "error" in reply:
                raise CaptureError(
                    f"Process {self.pid} could not write {path}: {reply['error']}. No file was left.",
                    "With HEAPGRAPH_DEBUG=1, the process logs what went wrong.",
                )
        return reply

    def stats(self) -> Stats:
        reply = self.ask("stats")
        gc_stat = reply["gc"]
        return Stats(
            **gc_figures(gc_stat),
            rss_bytes=self._rss_bytes(),
            gc_milliseconds=gc_stat.get("time"),
            tracing=reply["tracing"],
        )

    def memory_figures(self, *, fork: bool = True) -> MemoryFigures | None:
        return MemoryFigures.among(self.ask("memory fork" if fork else "memory"))

    def class_counts(self) -> dict[str, int]:
        return dict(self.ask("classes", "Pass --no-classes, or compare dumps.")["classes"])

    def collect_garbage(self) -> None:
        self.ask("gc")

    def trace_allocations(self, on: bool) -> None:
        self.ask("trace on" if on else "trace off")

    def trace_while_connected(self) -> None:
        self.ask("trace on while-connected")

    def trace_until_dump(self) -> None:
        """Like `trace_while_connected`, but it also stops as soon as a dump's copy has been forked."""
        self.ask("trace on until-dump")

    def claim(self) -> None:
        """Be the only hunt in this process until the connection ends. Two would spoil each other's traces."""
        owner = f"{whoami()} (pid {os.getpid()}, since {datetime.now():%H:%M})"
        if other := self.ask(f"claim {owner}").get("owner"):
            self.close()
            raise CaptureError(
                f"Process {self.pid} is already being hunted, by {other}.", "Wait for that hunt, or end it."
            )

    def close(self) -> None:
        self._connection.close()

    def _greet(self) -> dict[str, Any]:
        return self._reply("while connecting", GREETING_SECONDS)

    def _rss_bytes(self) -> int | None:
        with suppress(psutil.Error):
            return psutil.Process(self.pid).memory_info().rss
        return None

    def _estimate(self, fork: bool) -> int:
        """The bytes of a dump. An in-process dump cannot be stopped, so its estimate counts all of RSS as text too."""
        counters = self.ask("stats")["gc"]
        if fork:
            return int(counters["heap_marked_slots"]) * DUMP_BYTES_PER_OBJECT
        return int(counters["heap_live_slots"]) * DUMP_BYTES_PER_OBJECT + (self._rss_bytes() or 0)

    def _fill(self, files: DumpFiles, max_bytes: int, advance: Callable[[int], None]) -> dict[str, Any]:
        """Have the dump and its names written, and return the agent's reply. The agent itself keeps to `max_bytes`."""
        for file in files:
            with suppress(OSError):  # a failure shows when the reply is read
                socket.send_fds(self._connection, [b"."], [file.fileno()])
        when = "during the dump, so no file was written"
        return self._reply(when, SILENCE_SECONDS, _growth(advance, *files))

    def _save_profile(self, dump: Path, began: float) -> None:
        """Function names are looked up now, since the libraries may be gone when the profile is read."""
        from heapgraph.capture.native.stacks import named_profile

        with tempfile.TemporaryFile(dir=dump.parent) as file:
            self.ask("profile")
            with suppress(OSError):  # a failure shows when the reply is read
                socket.send_fds(self._connection, [b"."], [file.fileno()])
            if "error" in self._reply("during the profile", SILENCE_SECONDS):
                self.progress.warn(
                    f"Process {self.pid} gave no native profile. It needs Ruby's fiddle library, and a Ruby that "
                    "was not linked with an allocator of its own."
                )
                return
            file.seek(0)
            profile = file.read().decode(errors="replace")
        with whole_file(native_profile.profile_path(dump)) as saved:
            saved.write(native_profile.encode(named_profile(profile, self.pid, began)))

    def ask(self, command: str, hint: str = "Try again.") -> dict[str, Any]:
        """Send one of the agent's commands. Not part of the stable API."""
        with suppress(OSError):  # a failure shows when the reply is read
            self._connection.sendall(f"{command}\n".encode())
        reply = self._reply("before it answered", SILENCE_SECONDS)
        if reply.get("declined"):
            raise DeclinedError(f"Process {self.pid} declined: {reply['error']}.", reply["hint"])
        if "error" in reply:
            raise CaptureError(
                f"Process {self.pid} failed at `{command.split()[0]}`: {reply['error']}.", hint
            )
        return reply

    def _reply(self, when: str, timeout: float, is_working: Callable[[], bool] = bool) -> dict[str, Any]:
        deadline = time.monotonic() + timeout
        while b"\n" not in self._received:
            try:
                data = self._connection.recv(1 << 16)
            except TimeoutError:
                if is_working():
                    deadline = time.monotonic() + timeout
                if time.monotonic() < deadline:
                    continue
                self.close()  # a late reply would be taken for the next command's reply
                raise CaptureError(
                    f"Process {self.pid} was silent for {timeout:.0f} seconds {when}.",
                    "It may be stopped, or busy in C code that holds Ruby's lock.",
                ) from None
            except OSError:
                data = b""
            if not data:
                self.close()
                raise ProcessEndedError(
                    f"Process {self.pid} ended or hung up {when}.", "See its log, then run: heapgraph ps"
                )
            self._received += data
        line, _, self._received = self._received.partition(b"\n")
        return dict(json.loads(line.decode(errors="replace")))


class ProcessEndedError(CaptureError):
    """The other end is gone."""


def _dump_command(gc: bool, fork: bool, max_bytes: int | None, rise: int | None) -> str:
    """HEAPGRAPH_LIMIT counts on either side, since the process may have been started without it."""
    stated = os.environ.get("HEAPGRAPH_LIMIT", "").strip()
    words = {
        "gc": gc,
        "fork": fork,
        f"rise={rise}": rise is not None,
        f"max_bytes={max_bytes}": max_bytes is not None,
        f"memory_limit={stated and parse_size(stated, 'HEAPGRAPH_LIMIT')}": bool(stated),
    }
    return " ".join(["dump", *(word for word, is_wanted in words.items() if is_wanted)])


def _growth(advance: Callable[[int], None], *files: IO[bytes]) -> Callable[[], bool]:
    """Return a function that reports what was written since its last call, and whether anything was."""
    reported = 0

    def has_grown() -> bool:
        nonlocal reported
        added = sum(os.fstat(file.fileno()).st_size for file in files) - reported
        reported += added
        advance(added)
        return added > 0

    return has_grown
