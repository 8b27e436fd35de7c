"""Connects to an agent's socket, also across the namespaces of a container."""

import ctypes
import os
import platform
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.capture import processes

_SETRESUID = {"x86_64": 117, "aarch64": 147, "ppc64le": 164, "s390x": 208}


def connect(connection: socket.socket, path: Path, process: psutil.Process) -> bool:
    """Containers that share a /tmp may each have a pid 1, so a socket's name does not prove whose it is."""
    if not _connect(connection, path, process):
        return False
    if not any(processes.has_own_namespace(process.pid, kind) for kind in ("pid", "mnt")):
        return True
    listener, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(listener == process.pid)


def _connect(connection: socket.socket, path: Path, process: psutil.Process) -> bool:
    """In a user namespace the host's root is nobody, whom the agent refuses. So it connects as the process's user."""
    if os.geteuid() or not processes.has_own_namespace(process.pid, "user"):
        return connection.connect_ex(str(path)) == 0
    with suppress(OSError, psutil.Error):
        opened = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(_connect_as, process.uids().effective, connection, opened).result()
        finally:
            os.close(opened)
    return False


def _connect_as(user: int, connection: socket.socket, opened: int) -> bool:
    """For a thread that ends afterwards. The system call changes its user alone, and libc's function would not."""
    ctypes.CDLL(None).syscall(_SETRESUID[platform.machine()], -1, user, -1)
    return connection.connect_ex(f"/proc/self/fd/{opened}") == 0
