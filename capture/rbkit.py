"""A client of the rbkit gem, which publishes events on one ZeroMQ socket and takes commands on another."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heapgraph.capture import disk_space
from heapgraph.capture.files import whole_file
from heapgraph.capture.live import LiveProcess, Stats, gc_figures
from heapgraph.common import rbkit
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.progress import Progress
from heapgraph.common.rbkit import EventKind, Message, MessageKey
from heapgraph.common.redaction import without_arguments

SCHEME = "rbkit://"
HANDSHAKE_SECONDS = 5.0
ALIVE_SECONDS = 20.0
WORK_SECONDS = 120.0  # for a GC or a snapshot
NEXT_PART_SECONDS = 5.0  # the server flushes every second
_SUBSCRIBE_SECONDS = 0.3
_ADDRESS = re.compile(rf"{SCHEME}(?P<host>[\w.-]+)(:(?P<events>\d{{1,5}})(:(?P<commands>\d{{1,5}}))?)?")
_MIN_SNAPSHOT_BYTES = 200_000  # of a Ruby that has loaded nothing; rbkit tells the count only as it sends


class RbkitProcess(LiveProcess):
    """A process at rbkit://HOST[:EVENTS_PORT[:COMMANDS_PORT]]."""

    suffix = ".rbkit"

    def __init__(self, address: str, allow_crash: bool, progress: Progress) -> None:
        self._address = address
        self._allow_crash = allow_crash
        self._link = _Connection(address)
        try:
            self._handshake = self._shake_hands()
        except BaseException:
            self._link.close()
            raise
        super().__init__(self._handshake["pid"], "rbkit", progress)
        self._tracing = bool(self._handshake.get("object_trace_enabled"))
        self._started_tracing = False
        self._counters: dict[str, Any] = {}
        self._class_of: dict[int, str] = {}
        self._next_frame: int | None = None
        self._lost_frames = 0
        self._gc_started: float | None = None
        self._gc_milliseconds = 0.0

    def dump(self, path: Path, *, gc: bool = True, fork: bool = True) -> None:
        self._require_consent("A snapshot")
        budget = disk_space.budget(self.pid, path.parent, _MIN_SNAPSHOT_BYTES)
        if gc:
            self.collect_garbage()
        self._catch_up()
        lost_before = self._lost_frames
        snapshot = rbkit.Snapshot()
        step = self.progress.step(f"Dumping {self._address} to {path}")
        with self._understanding(), whole_file(path) as file, step as advance:
            writer = rbkit.SnapshotWriter(file, self._saved_handshake())
            self._link.command("objectspace_snapshot", WORK_SECONDS)
            deadline = time.monotonic() + WORK_SECONDS
            while not snapshot.is_complete:
                if time.monotonic() > deadline:
                    raise self._incomplete(snapshot, self._lost_frames - lost_before)
                lost = self._lost_frames
                for part in self._receive(0.2) or []:
                    if (objects := snapshot.take(part)) is not None:
                        writer.write(objects, snapshot.expected or 0)
                        if file.tell() > budget.max_bytes:
                            raise budget.exceeded()
                        advance(len(objects))
                        deadline = time.monotonic() + NEXT_PART_SECONDS
                if self._lost_frames > lost:  # no part of the snapshot may ever come
                    deadline = min(deadline, time.monotonic() + NEXT_PART_SECONDS)

    def start_reporting(self) -> None:
        self.trace_allocations(True)

    def stats(self) -> Stats:
        """The counters that the server last published, which it does every five seconds while it traces."""
        self._catch_up()
        self._link.command("handshake", ALIVE_SECONDS)  # silence alone does not show that it has ended
        return Stats(
            **gc_figures(self._counters),
            rss_bytes=None,
            gc_milliseconds=round(self._gc_milliseconds),
            tracing=self._tracing,
            lost_frames=self._lost_frames,
        )

    def class_counts(self) -> dict[str, int]:
        """Count the objects that were made while tracing and are not yet freed."""
        self._catch_up()
        return Counter(self._class_of.values())

    def collect_garbage(self) -> None:
        self._link.command("trigger_gc", WORK_SECONDS)

    def trace_allocations(self, on: bool) -> None:
        if on == self._tracing:
            return
        if on:
            self._require_consent("Tracing")
            self._class_of.clear()  # rbkit did not report which were freed meanwhile
        self._link.command("start_memory_profile" if on else "stop_memory_profile", WORK_SECONDS)
        self._tracing = self._started_tracing = on

    def close(self) -> None:
        if self._started_tracing:  # or it would publish every allocation to nobody
            with suppress(CaptureError):
                self._link.command("stop_memory_profile", HANDSHAKE_SECONDS)
            self._started_tracing = False
        self._link.close()

    def _saved_handshake(self) -> dict[str, Any]:
        """A snapshot has no values, but the process's name may be its command line."""
        if not self.redact:
            return self._handshake
        return self._handshake | {"process_name": without_arguments(str(self._handshake.get("process_name")))}

    def _shake_hands(self) -> dict[str, Any]:
        with self._understanding():
            reply = rbkit.decode(self._link.command("handshake", HANDSHAKE_SECONDS))
            handshake: dict[str, Any] = rbkit.expect(reply.get(MessageKey.PAYLOAD), dict, "the handshake")
            rbkit.expect(handshake.get("pid"), int, "the pid")
            if handshake.get("rbkit_protocol_version") == "1.1":
                raise rbkit.ProtocolError("protocol 1.1 does not tell when a snapshot is whole")
        time.sleep(_SUBSCRIBE_SECONDS)  # the server drops what it publishes before our subscription arrives
        return handshake

    def _require_consent(self, action: str) -> None:
        if not self._allow_crash:
            raise CaptureError(
                f"{action} through rbkit crashes Ruby 2.7 and later, and rbkit does not tell which Ruby "
                f"process {self.pid} runs. Nothing was done.",
                "If its Ruby is older, or you can afford to lose it, pass --allow-crash.",
            )

    def _catch_up(self) -> None:
        deadline = time.monotonic() + 1  # a busy server may publish faster than we read
        with self._understanding():
            while self._receive(0) is not None and time.monotonic() < deadline:
                pass

    def _receive(self, timeout: float) -> list[Message] | None:
        """Account for the next frame, if one comes, and return the snapshot parts in it."""
        if (frame := self._link.receive(timeout)) is None:
            return None
        message = rbkit.decode(frame)
        counter = rbkit.expect(message.get(MessageKey.COUNTER), int, "a frame's counter")
        if self._next_frame is not None and (lost := counter - self._next_frame) > 0:
            self._lost_frames += lost
            self.progress.note(
                f"Lost {lost} of rbkit's frames, so counts by class may be wrong from here on."
            )
        self._next_frame = counter + 1
        events = rbkit.events_of(message)
        for event in events:
            self._account(event)
        return [event for event in events if event[MessageKey.TYPE] == EventKind.SNAPSHOT]

    def _account(self, event: Message) -> None:
        match event.get(MessageKey.TYPE), event.get(MessageKey.TIME), event.get(MessageKey.PAYLOAD):
            case EventKind.OBJECT_CREATED, _, {
                MessageKey.OBJECT_ID: int(number),
                MessageKey.CLASS_NAME: str(name),
            }:
                self._class_of[number] = name
            case EventKind.OBJECT_DESTROYED, _, {MessageKey.OBJECT_ID: int(number)}:
                self._class_of.pop(number, None)
            case EventKind.GC_STATS, _, dict(counters):
                self._counters = counters
            case EventKind.GC_START, float(now), _:
                self._gc_started = now
            case EventKind.GC_SWEPT, float(now), _ if self._gc_started is not None:
                self._gc_milliseconds += now - self._gc_started
                self._gc_started = None

    def _incomplete(self, snapshot: rbkit.Snapshot, lost: int) -> CaptureError:
        arrived = (
            f"{snapshot.received:,} of {snapshot.expected:,} objects" if snapshot.expected else "nothing"
        )
        cause = f"Lost frames: {lost}." if lost else "The process may have crashed."
        return CaptureError(
            f"The snapshot of {self._address} is incomplete: {arrived} arrived. {cause} No file was written.",
            "Check that it still runs and that its events port is right, then try again.",
        )

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except rbkit.ProtocolError as error:
            raise CaptureError(
                f"Cannot understand {self._address}: {error}.", "Check that these are rbkit's ports."
            ) from None


def _endpoints(address: str) -> list[str]:
    """For events and for commands."""
    if match := _ADDRESS.fullmatch(address):
        events = int(match["events"] or 5555)
        ports = events, int(match["commands"] or events + 1)
        if all(0 < port < 1 << 16 for port in ports):  # ZeroMQ would wrap it round to another port
            return [f"tcp://{match['host']}:{port}" for port in ports]
    raise UsageError(
        f"{address} is not an rbkit address.",
        f"Write {SCHEME}HOST[:EVENTS_PORT[:COMMANDS_PORT]], with ports from 1 to 65535.",
    )


class _Connection:
    """The two sockets."""

    def __init__(self, address: str) -> None:
        events, commands = _endpoints(address)
        try:
            import zmq
        except ImportError:
            raise CaptureError(
                "Talking to rbkit takes pyzmq, which is not installed.",
                "Install heapgraph with its `rbkit` extra, or run: pip install pyzmq",
            ) from None
        self._address = address
        self._context = zmq.Context()
        self._context.linger = 0
        self._events = self._context.socket(zmq.SUB)
        self._events.rcvhwm = 0  # queue without limit rather than lose frames
        self._events.subscribe(b"")
        self._commands = self._context.socket(zmq.REQ)
        self._commands.req_relaxed = self._commands.req_correlate = 1  # stay usable after a timeout
        try:
            self._events.connect(events)
            self._commands.connect(commands)
        except zmq.ZMQError as error:
            self.close()
            raise UsageError(
                f"Cannot connect to {address}: {error.strerror}.", "Check the host's name."
            ) from None

    def command(self, name: str, seconds: float) -> bytes:
        self._commands.send_string(name)
        if not self._commands.poll(round(seconds * 1000)):
            raise CaptureError(
                f"{self._address} did not answer `{name}` within {seconds:.0f} seconds.",
                "Check that the process still runs, has started rbkit's server, and uses these ports.",
            )
        return self._commands.recv()

    def receive(self, seconds: float) -> bytes | None:
        return self._events.recv() if self._events.poll(round(seconds * 1000)) else None

    def close(self) -> None:
        self._context.destroy()
