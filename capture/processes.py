"""What the operating system tells of a process, without disturbing it."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.common.command_lines import command_line
from heapgraph.common.errors import CaptureError


def find(pid: int) -> psutil.Process:
    with suppress(psutil.NoSuchProcess, ValueError, OverflowError):
        if is_alive(process := psutil.Process(pid)):
            return process
    raise CaptureError(f"There is no process {pid}.", "List those that can be captured with: heapgraph ps")


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def title(process: psutil.Process) -> str:
    """The command line, or what the process has put in its place, as puma's workers do."""
    return " ".join(command_line(process)).strip() or process.name()


def root_of(pid: int) -> Path:
    """The root folder as the process sees it, which differs in a container or with a private /tmp."""
    return Path(f"/proc/{pid}/root") if has_own_namespace(pid, "mnt") else Path("/")


def has_own_namespace(pid: int, kind: str) -> bool:
    try:
        return not Path(f"/proc/{pid}/ns/{kind}").samefile(f"/proc/self/ns/{kind}")
    except OSError:
        return False


def inner_pid(pid: int) -> int:
    """The pid that the process knows itself by, which differs in a container."""
    match = re.search(rb"^NSpid:.*\b(\d+)$", _proc_file(pid, "status"), re.MULTILINE)
    return int(match[1]) if match else pid


def has_loaded(pid: int, library: str) -> bool:
    return f"/{library}".encode() in _proc_file(pid, "maps")


def catches(pid: int, number: int) -> bool | None:
    """Whether the process has a handler for the signal. None where the system does not tell."""
    match = re.search(rb"^SigCgt:\s*(\w+)$", _proc_file(pid, "status"), re.MULTILINE)
    return bool(int(match[1], 16) >> number - 1 & 1) if match else None


def _proc_file(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
