"""Which processes can be captured, and the best way into each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from heapgraph.capture import agent, jvm, processes, rbkit, rbtrace
from heapgraph.capture.live import LiveProcess, NoAgentError, Stats
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.progress import Progress

_OWN_DATABASE = "-Dheapgraph.folder="


@dataclass(frozen=True)
class ProcessInfo:
    """A process that can be captured."""

    pid: int
    parent: int
    via: list[str]  # of "agent", "rbtrace" and "jcmd", where the first is used; or "attach" alone
    rss_bytes: int
    command: str


def capturable(attachable: bool = False) -> Iterator[ProcessInfo]:
    """Look at every process. None is signalled."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if via := ways_into(process, attachable):
                rss = process.memory_info().rss
                yield ProcessInfo(process.pid, process.ppid(), via, rss, processes.title(process))


def ways_into(process: psutil.Process, attachable: bool = False) -> list[str]:
    """With `attachable`, a CRuby that has loaded nothing counts too."""
    ways = {
        "agent": has_agent(process),
        "rbtrace": rbtrace.is_loaded(process.pid),
        "jcmd": jvm.is_jvm(process.pid) and _OWN_DATABASE not in processes.title(process),
    }
    found = [way for way, is_open in ways.items() if is_open]
    return ["attach"] if not found and attachable and processes.is_cruby(process.pid) else found


def has_agent(process: psutil.Process) -> bool:
    if connection := agent.dial(process):
        connection.close()
    return connection is not None


def attach(target: int | str, allow_crash: bool, progress: Progress, load_agent: bool = False) -> LiveProcess:
    if str(target).startswith(rbkit.SCHEME):
        return rbkit.RbkitProcess(str(target), allow_crash, progress)
    if not str(target).isdecimal():
        raise UsageError(
            f"{target} is neither a pid nor an rbkit:// address.", "Find the pid with: heapgraph ps"
        )
    process = processes.find(int(target))
    if connection := agent.dial_patiently(process):
        return agent.AgentProcess(process.pid, connection, "agent", progress)
    if jvm.is_jvm(process.pid) and not processes.is_cruby(process.pid):  # a gem may embed a JVM
        return JvmProcess(process.pid, "jcmd", progress)
    if load_agent:
        from heapgraph.capture.attach import attach_agent

        with progress.step(f"Attaching to process {process.pid}"):
            connection = attach_agent(process)
        progress.note(f"Loaded the agent into process {process.pid}. It stays until the process ends.")
        return agent.AgentProcess(process.pid, connection, "agent", progress)
    if rbtrace.is_loaded(process.pid):
        return agent.AgentProcess(process.pid, rbtrace.borrow_agent(process), "rbtrace", progress)
    raise _unreachable(process)


def check_attach_is_local(load_agent: bool, via: str | None) -> None:
    if load_agent and via:
        raise UsageError(
            "--attach does not work through --via.",
            "Attach once on the process's machine, for a container on its host: `heapgraph memory PID --attach`. "
            "The agent stays, and --via then reaches it.",
        )


def _unreachable(process: psutil.Process) -> CaptureError:
    if (stale := agent.socket_of(process)) and not processes.is_cruby(process.pid):
        return CaptureError(
            f"Nothing listens on {stale}. That socket is stale: a process that had this pid was "
            "killed, or became another program.",
            "Check the pid with: heapgraph ps",
        )
    return NoAgentError(
        f"Process {process.pid} has neither heapgraph's agent nor rbtrace, or this user may not reach it.",
        "Pass --attach to load the agent into a running CRuby, with no restart. Or start it with "
        "`heapgraph run -- COMMAND`, or have it require the file that `heapgraph agent` names. "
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
