"""Which processes can be captured, and the best way into each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from heapgraph.capture import agent, jvm, processes, rbkit, rbtrace
from heapgraph.capture.live import LiveProcess, Stats
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.progress import Progress

_OWN_DATABASE = "-Dheapgraph.folder="


@dataclass(frozen=True)
class ProcessInfo:
    """A process that can be captured."""

    pid: int
    parent: int
    via: list[str]  # of "agent", "rbtrace" and "jcmd"; the first is used
    rss_bytes: int
    command: str


def capturable() -> Iterator[ProcessInfo]:
    """Look at every process. None is signalled."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if via := ways_into(process):
                rss = process.memory_info().rss
                yield ProcessInfo(process.pid, process.ppid(), via, rss, processes.title(process))


def ways_into(process: psutil.Process) -> list[str]:
    ways = {
        "agent": has_agent(process),
        "rbtrace": rbtrace.is_loaded(process.pid),
        "jcmd": jvm.is_jvm(process.pid) and _OWN_DATABASE not in processes.title(process),
    }
    return [way for way, is_open in ways.items() if is_open]


def has_agent(process: psutil.Process) -> bool:
    if connection := agent.dial(process):
        connection.close()
    return connection is not None


def attach(target: int | str, allow_crash: bool, progress: Progress) -> LiveProcess:
    if str(target).startswith(rbkit.SCHEME):
        return rbkit.RbkitProcess(str(target), allow_crash, progress)
    if not str(target).isdecimal():
        raise UsageError(
            f"{target} is neither a pid nor an rbkit:// address.", "Find the pid with: heapgraph ps"
        )
    process = processes.find(int(target))
    if connection := agent.dial_patiently(process):
        return agent.AgentProcess(process.pid, connection, "agent", progress)
    if rbtrace.is_loaded(process.pid):
        return agent.AgentProcess(process.pid, rbtrace.borrow_agent(process), "rbtrace", progress)
    if jvm.is_jvm(process.pid):
        return JvmProcess(process.pid, "jcmd", progress)
    if stale := agent.socket_of(process):
        raise CaptureError(
            f"Nothing listens on {stale}. That socket is stale: a process that had this pid was "
            "killed, or became another program.",
            "Check the pid with: heapgraph ps",
        )
    raise CaptureError(
        f"Process {process.pid} has neither heapgraph's agent nor rbtrace, or this user may not reach it.",
        "Start it with `heapgraph run -- COMMAND`, or have it require the file that `heapgraph agent` names. "
        "If it has HEAPGRAPH_SOCKETS set, set the same here.",
    )


class JvmProcess(LiveProcess):
    """JRuby, which can only be dumped."""

    suffix = ".hprof"

    def dump(self, path: Path, *, gc: bool = True, fork: bool = True) -> None:
        if not gc:
            raise self._cannot("dump without a GC")
        if self.redact:
            raise CaptureError(
                f"Process {self.pid} is a JVM, which writes its dump itself, with every value. None was taken.",
                "Pass --no-redact. `heapgraph export FILE --redact` then makes a copy without values.",
            )
        with self.progress.step(f"Dumping process {self.pid} to {path}"):
            jvm.dump(self.pid, path)

    def stats(self) -> Stats:
        raise self._cannot("report on its heap")

    def class_counts(self) -> dict[str, int]:
        raise self._cannot("count its objects")

    def collect_garbage(self) -> None:
        raise self._cannot("collect garbage on request")

    def trace_allocations(self, on: bool) -> None:
        raise self._cannot("trace allocations")

    def close(self) -> None:
        """jcmd keeps no connection."""

    def _cannot(self, action: str) -> CaptureError:
        return CaptureError(
            f"Process {self.pid} is a JVM, which heapgraph cannot make {action}.",
            f"Take dumps with: heapgraph capture {self.pid}",
        )
