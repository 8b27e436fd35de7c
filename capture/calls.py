"""Method calls and GC runs of a live process, as rbtrace reports them."""

import json
import re
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import psutil

from heapgraph.capture import rbtrace
from heapgraph.capture.agent import ProcessEndedError
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.progress import Progress

_GC_POLL_SECONDS = 1.0
_GC_COUNTERS = "::GC.stat.values_at(:count, :major_gc_count, :time).map(&:to_i)"
_SELECTOR = re.compile(r"([A-Z]\w*(::[A-Z]\w*)*[#.])?[^\s#.:()]*")


@dataclass(frozen=True)
class TraceEvent:
    """A call that has returned, or the GC runs of about one second."""

    kind: Literal["call", "slow", "gc"]
    time: float  # when it began, in seconds since the epoch
    name: str  # "Foo#bar", "Foo.baz" or "GC"
    milliseconds: float | None  # Ruby times its GC from 3.1
    depth: int = 0  # how many traced calls it was inside
    gc_runs: int = 0
    major_gc_runs: int = 0


def trace(
    process: psutil.Process,
    methods: Sequence[str],
    slower_than: float | None,
    gc: bool,
    seconds: float | None,
    progress: Progress,
) -> Generator[TraceEvent, None, None]:
    if not (methods or gc or slower_than is not None):
        raise UsageError("There is nothing to trace.", "Pass --method Class#name, --slow 100ms or --gc.")
    for method in methods:
        if not method or not _SELECTOR.fullmatch(method):
            raise UsageError(
                f"{method!r} names no method.", "Write Foo#bar, Foo.baz, Foo# for all of Foo's, or bar."
            )
    with rbtrace.attached(process) as session:
        for method in methods:
            _add(session, method, slower_than is not None)
        if slower_than is not None:
            session.tell("watch", round(slower_than * 1000))
        collections = _Collections(session) if gc else None
        calls = _Calls()
        progress.note(f"Tracing process {process.pid}.")
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        try:
            while time.monotonic() < deadline:
                if event := session.receive(0.1):
                    yield from calls.feed(event)
                if collections:
                    yield from collections.poll()
        except ProcessEndedError as ended:
            progress.note(ended.message)


def _add(session: rbtrace.Rbtrace, method: str, slow_only: bool) -> None:
    # rbtrace accepts an unknown class, and would then report nothing, or that method of every class.
    owner = re.split(r"[#.]", method)[0]
    if owner != method and session.evaluate(f"!!defined?(::{owner})") != "true":
        raise CaptureError(
            f"The process has no class or module {owner}.", "Give its full name, once it is loaded."
        )
    # rbtrace looks the class up from wherever the process was interrupted.
    selector = method if owner == method else f"::{method}"
    if session.ask("add", "add", selector, slow_only)[0] < 0:
        raise CaptureError(f"rbtrace refused to trace {method}.", "It takes 100 methods at most.")


class _Calls:
    """Pairs calls with their returns. rbtrace does not say which thread either came from."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, int], str] = {}
        self._open: dict[int, list[tuple[int, str]]] = {}

    def feed(self, event: rbtrace.Event) -> Iterator[TraceEvent]:
        match event:
            case ["mid" | "klass" as kind, number, name]:
                self._names[kind, number] = name
            case ["call" | "ccall", start, tracer, method, singleton, owner]:
                self._open.setdefault(tracer, []).append((start, self._name(owner, singleton, method)))
            case ["return" | "creturn", end, tracer] if self._open.get(tracer):
                start, name = self._open[tracer].pop()
                depth = sum(map(len, self._open.values()))
                yield TraceEvent("call", start / 1e6, name, (end - start) / 1e3, depth)
            case ["slow" | "cslow", start, duration, depth, method, singleton, owner]:
                yield TraceEvent(
                    "slow", start / 1e6, self._name(owner, singleton, method), duration / 1e3, depth
                )

    def _name(self, owner: int, singleton: bool, method: int) -> str:
        prefix = self._names.get(("klass", owner), "")
        return prefix + ("." if singleton else "#") + self._names.get(("mid", method), "(unknown)")


class _Collections:
    """Polls the counters, because Ruby never calls the hook behind rbtrace's own GC events."""

    def __init__(self, session: rbtrace.Rbtrace) -> None:
        self._session = session
        self._is_timed = session.evaluate("::GC.stat.key?(:time)") == "true"
        self._counters, self._read_at = self._read()

    def poll(self) -> Iterator[TraceEvent]:
        if time.time() < self._read_at + _GC_POLL_SECONDS:
            return
        before, since = self._counters, self._read_at
        try:
            self._counters, self._read_at = self._read()
        except rbtrace.DeafError:  # it is idle for now; the next poll covers this time too
            return
        runs, major, spent = (now - then for now, then in zip(self._counters, before, strict=True))
        if runs:
            yield TraceEvent("gc", since, "GC", spent if self._is_timed else None, 0, runs, major)

    def _read(self) -> tuple[list[int], float]:
        return json.loads(self._session.evaluate(_GC_COUNTERS)), time.time()
