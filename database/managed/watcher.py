"""A small process beside the server, which stops it when nobody needs it any more."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from heapgraph.common.locks import SharedLock, is_locked, locked
from heapgraph.database.managed.files import ServerFiles
from heapgraph.database.managed.processes import end_java, is_alive

_SECONDS_BETWEEN_LOOKS = 3


def watch(files: ServerFiles, server: psutil.Process, idle_seconds: float) -> None:
    clients = SharedLock(files.clients_lock)
    files.clients_lock.touch()
    while is_alive(server):
        if not is_locked(files.server_lock):  # the server holds it, so the file was deleted
            raise FileNotFoundError(files.server_lock)
        if _has_connections(server) or is_locked(files.control_lock):
            files.clients_lock.touch()
        elif time.time() - files.clients_lock.stat().st_mtime > idle_seconds:
            with clients.alone(timeout=0) as unused:
                if unused:
                    with locked(files.control_lock):
                        if is_alive(server):
                            end_java(files.root)
        time.sleep(min(_SECONDS_BETWEEN_LOOKS, idle_seconds / 4))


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
