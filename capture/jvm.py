"""Heap dumps of JRuby, which its JVM writes when the JDK's `jcmd` asks."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.capture import disk_space, processes
from heapgraph.capture.files import dump_folder
from heapgraph.common.errors import CaptureError

_DONE = "Heap dump file created"
_MIN_DUMP_SHARE = 0.1  # of the JVM's RSS, most of which is often empty heap and compiled code
_POLL_SECONDS = 0.02


def is_jvm(pid: int) -> bool:
    """Whether the process runs a Java virtual machine. False if it is gone or may not be inspected."""
    if psutil.LINUX:
        return processes.has_loaded(pid, "libjvm.so")
    try:
        return Path(psutil.Process(pid).exe()).stem == "java"
    except psutil.Error:
        return False


def dump(pid: int, path: Path) -> None:
    """Collect garbage, then write the heap to `path` as HPROF. The JVM pauses meanwhile."""
    _check_attachable(pid)
    jcmd = _jcmd(pid)
    estimate = round(processes.find(pid).memory_info().rss * _MIN_DUMP_SHARE)
    budget = disk_space.budget(pid, path.parent, estimate)
    try:
        with tempfile.TemporaryDirectory(
            prefix=".heapgraph-", dir=dump_folder(path.parent).absolute()
        ) as folder:
            if os.geteuid() == 0:
                os.chown(folder, psutil.Process(pid).uids().effective, -1)
            unfinished = Path(folder, "heap.hprof")
            _ask(jcmd, pid, unfinished, budget, compressed=path.suffix == ".gz")
            unfinished.replace(path)  # the JVM creates it with mode 0600
    except OSError as error:
        raise CaptureError(
            f"Cannot write {path}: {error.strerror}.", "Choose another place for it."
        ) from None


def _check_attachable(pid: int) -> None:
    """Unless the JVM listens already, jcmd sends it SIGQUIT. That ends a process with no handler for it."""
    if not is_jvm(pid):
        raise CaptureError(
            f"Process {pid} is not a JVM that this user can reach.",
            "Check the process id, and run heapgraph as the user that owns the process.",
        )
    listener = processes.root_of(pid) / "tmp" / f".java_pid{processes.inner_pid(pid)}"
    if processes.catches(pid, signal.SIGQUIT) is False and not listener.is_socket():
        raise CaptureError(
            f"The JVM in process {pid} neither listens for jcmd nor handles SIGQUIT, so jcmd would end it.",
            "If it is still starting, try again. Otherwise restart it without -Xrs.",
        )


def _jcmd(pid: int) -> str:
    folders = [os.environ.get("PATH", os.defpath)]
    if java_home := os.environ.get("JAVA_HOME"):
        folders.append(str(Path(java_home, "bin")))
    process = processes.find(pid)
    if process.uids().effective == os.geteuid():  # never run a program that another user chose
        folders.append(str(Path(process.exe()).parent))
    if found := shutil.which("jcmd", path=os.pathsep.join(folders)):
        return found
    raise CaptureError(
        f"Process {pid} is a JVM, and dumping it takes jcmd, which is not on PATH.",
        "Install a JDK (on Debian: apt install default-jdk-headless), or set JAVA_HOME to one.",
    )


def _ask(jcmd: str, pid: int, path: Path, budget: disk_space.DiskBudget, compressed: bool) -> None:
    # The JVM splits the command at spaces again, hence the quotes.
    command = [jcmd, str(pid), "GC.heap_dump", *(["-gz=1"] if compressed else []), f'"{path}"']
    answer = _run_within(command, path.parent, budget)
    # jcmd exits with 0 even if the JVM could not write.
    if _DONE not in answer:
        said = [line for line in answer.splitlines() if not line.startswith("\t")]
        raise CaptureError(
            f"jcmd could not dump process {pid}: {said[-1] if said else 'it gave no reason'}",
            "The JVM writes the file itself. Run heapgraph as its user, and check that the disk has room.",
        )
    if not path.is_file():
        raise CaptureError(
            f"Process {pid} wrote its dump to {path} in a file system of its own.",
            "Run heapgraph in the same container as the JVM.",
        )


def _run_within(command: list[str], folder: Path, budget: disk_space.DiskBudget) -> str:
    """Return what jcmd prints. A JVM cannot be stopped in a dump, so an oversized dump is discarded as it comes."""
    is_too_large = False
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as jcmd:
        while jcmd.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                answer = jcmd.communicate(timeout=_POLL_SECONDS)[0]
            with suppress(FileNotFoundError):  # from Java 22 it writes parts, and then joins them
                files = list(folder.iterdir())
                is_too_large |= sum(file.stat().st_size for file in files) > budget.max_bytes
                if is_too_large:
                    for file in files:
                        _empty(file)
    if is_too_large:
        raise budget.exceeded()
    return answer


def _empty(file: Path) -> None:
    # The folder is the JVM's user's, so root must follow no link in it.
    descriptor = os.open(file, os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK)
    os.close(descriptor)
