"""Why an attach was put off or refused."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.capture import processes
from heapgraph.common.errors import CaptureError

WITHOUT_ATTACHING = "Load the agent when the process starts: see `heapgraph agent`."
_CAP_SYS_PTRACE = 19
_YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
_YAMA_FORBIDS_ALL = 3
_WAYS_TO_RIGHTS = (
    "Run heapgraph as root. It reaches a container from the host. Inside Docker, enter with "
    "`docker exec --privileged -u 0 -it NAME sh`. Under Kubernetes, add a container that has SYS_PTRACE: "
    "`kubectl debug -it POD --target=CONTAINER --profile=general --image=python:3 -- sh`. Neither restarts the process."
)


class NotNowError(CaptureError):
    """The process is in a state in which it must be left alone. That may pass."""

    def __init__(self, pid: int, state: str, hint: str = "Try again.") -> None:
        super().__init__(f"Process {pid} was left alone: {state}.", hint)


def refusal(pid: int) -> CaptureError:
    """Linux says only that ptrace is not permitted, so this works out why."""
    process = processes.find(pid)
    if (tracer := processes.status_field(pid, "TracerPid")) not in (None, "0"):
        return NotNowError(pid, f"process {tracer} is tracing it", "End that debugger or profiler first.")
    if _yama_scope() == _YAMA_FORBIDS_ALL:
        return CaptureError(
            f"Attaching to process {pid} needs ptrace, which kernel.yama.ptrace_scope = 3 forbids until a reboot.",
            WITHOUT_ATTACHING,
        )
    return CaptureError(
        f"Attaching to process {pid} needs the right to ptrace it, but {_obstacle(process)}.", _WAYS_TO_RIGHTS
    )


def _obstacle(process: psutil.Process) -> str:
    if int(processes.status_field(os.getpid(), "CapEff") or "0", 16) >> _CAP_SYS_PTRACE & 1:
        return "seccomp, AppArmor, SELinux or the border of a user namespace forbids that"
    if set(process.uids()) != {os.geteuid()}:
        return "it belongs to another user, and heapgraph lacks CAP_SYS_PTRACE"
    if scope := _yama_scope():
        return f"kernel.yama.ptrace_scope is {scope}, and heapgraph lacks CAP_SYS_PTRACE"
    return (
        "heapgraph lacks CAP_SYS_PTRACE, and the process is privileged, has changed its user or is confined"
    )


def _yama_scope() -> int:
    with suppress(OSError):  # the kernel has no Yama
        return int(_YAMA.read_text())
    return 0
