"""What the operating system tells of a process, without disturbing it."""

import ctypes
import platform
import re
import signal
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.common.command_lines import command_line
from heapgraph.common.errors import CaptureError

_TGKILL = {"x86_64": 234, "aarch64": 131, "ppc64le": 250, "s390x": 241}  # glibc names it only from 2.30
_RUBY_FILE = re.compile(rb"/(libruby[^/\n]*|ruby[\d.]*( \(deleted\))?)$", re.MULTILINE)
_COPY_TITLE = b"heapgraph: copy of"  # the agent's forks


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
    return int((status_field(pid, "NSpid") or str(pid)).split()[-1])


def has_loaded(pid: int, library: str) -> bool:
    return f"/{library}".encode() in _proc_file(pid, "maps")


def is_cruby(pid: int) -> bool:
    """Whether an application runs on CRuby there, as far as this user can see."""
    return (
        handles_signals_like_ruby(pid)
        and not _proc_file(pid, "cmdline").startswith(_COPY_TITLE)
        and bool(_RUBY_FILE.search(_proc_file(pid, "maps")))
    )


def handles_signals_like_ruby(pid: int) -> bool:
    """CRuby sets these handlers once its VM is made, and no application can take them away."""
    return all(catches(pid, number) for number in (signal.SIGVTALRM, signal.SIGSEGV))


def catches(pid: int, number: int) -> bool | None:
    """Whether the process has a handler for the signal. None where the system does not tell."""
    return has_signal(pid, "SigCgt", number)


def has_signal(pid: int, mask: str, number: int) -> bool | None:
    bits = status_field(pid, mask)
    return None if bits is None else bool(int(bits, 16) >> number - 1 & 1)


def status_field(pid: int, name: str) -> str | None:
    match = re.search(rf"^{name}:[ \t]*(.*)$".encode(), _proc_file(pid, "status"), re.MULTILINE)
    return match[1].decode() if match else None


def signal_thread(pid: int, thread: int, number: int) -> None:
    """kill(2) will not do, even with a thread's id: its signals are the whole process's."""
    ctypes.CDLL(None).syscall(_TGKILL[platform.machine()], pid, thread, number)


def _proc_file(pid: int, name: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""
