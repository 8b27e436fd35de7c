"""A small process beside the server, which stops it when nobody needs it, and lowers its priority during hunts."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.common.locks import SharedLock, is_locked, locked
from heapgraph.database.managed.files import ServerFiles
from heapgraph.database.managed.processes import end_java, is_alive

_SECONDS_BETWEEN_LOOKS = 3
_NICE_DURING_HUNTS = 10  # about a tenth of a core that another program wants too


def watch(files: ServerFiles, server: psutil.Process, idle_seconds: float) -> None:
    clients = SharedLock(files.clients_lock)
    files.clients_lock.touch()
    while is_alive(server):
        if not is_locked(files.server_lock):  # the server holds it, so the file was deleted
            raise FileNotFoundError(files.server_lock)
        with SharedLock(files.hunts_lock).alone(timeout=0) as is_unhunted:
            _set_session_nice(server, 0 if is_unhunted else _NICE_DURING_HUNTS)
        if _has_connections(server) or is_locked(files.control_lock):
            files.clients_lock.touch()
        elif time.time() - files.clients_lock.stat().st_mtime > idle_seconds:
            with clients.alone(timeout=0) as unused:
                if unused:
                    with locked(files.control_lock):
                        if is_alive(server):
                            end_java(files.root)
        time.sleep(min(_SECONDS_BETWEEN_LOOKS, idle_seconds / 4))


def _set_session_nice(server: psutil.Process, nice: int) -> None:
    """Where no cgroup shares out the processor, Linux does so by session.

    Unlike a process's nice, a session's may fall again without privilege.
    """
    path = Path(f"/proc/{server.pid}/autogroup")
    with suppress(OSError):  # Linux also refuses writes in quick succession, and the next look tries again
        if not path.read_text().endswith(f" {nice}\n"):
            path.write_text(str(nice))


def _has_connections(server: psutil.Process) -> bool:
    """Browser and other drivers take no lock, but they stay connected."""
    return any(connection.status == psutil.CONN_ESTABLISHED for connection in server.net_connections("tcp"))


def main(home: str, pid: str, idle_seconds: str) -> None:
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(int(pid))
        try:
            watch(ServerFiles(Path(home)), server, float(idle_seconds))
        except FileNotFoundError:
            server.kill()  # Its home was deleted. A clean stop would write files there again.


if __name__ == "__main__":
    main(*sys.argv[1:])
