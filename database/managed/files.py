"""The files of one managed server, and the record of its last run."""

import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from heapgraph.common import folders
from heapgraph.common.locks import is_locked
from heapgraph.common.private_files import write_private

HOST = "127.0.0.1"
USERNAME = "neo4j"
# Bolt's greeting, offering protocol versions 5.0 to 5.8.
_BOLT_HANDSHAKE = bytes.fromhex("6060b017 00080805" + "00000000" * 3)


@dataclass(frozen=True)
class Run:
    """One launch of the server. The record outlives it, so that the next launch can take the same ports."""

    pid: int
    bolt_port: int
    http_port: int
    version: str
    memory: int
    ready: bool = False

    @property
    def uri(self) -> str:
        return f"bolt://{HOST}:{self.bolt_port}"

    @property
    def browser_url(self) -> str:
        return f"http://{HOST}:{self.http_port}/browser/"

    def greets(self) -> bool:
        """Whether the Bolt port answers. A server that is dying may still accept connections."""
        try:
            with socket.create_connection((HOST, self.bolt_port), timeout=2) as connection:
                connection.sendall(_BOLT_HANDSHAKE)
                return bool(connection.recv(4))
        except OSError:
            return False


class ServerFiles:
    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.root = self.home / "server"
        self.password = self.root / "password"
        self.record = self.root / "run.json"
        self.log = self.root / "logs" / "console.log"
        self.debug_log = self.log.with_name("debug.log")
        self.stores = self.root / "stores"
        # A link to one folder of `stores`, so that a single rename switches to another.
        self.data = self.root / "data"
        # Stores that would not open. heapgraph never deletes them.
        self.set_aside = self.root / "set-aside"
        # Exists from when a store is set aside until its dumps are back in the new one.
        self.awaits_restoring = self.root / "awaits-restoring"
        # Held by whoever starts or stops the server. Always taken after `clients_lock`, never before.
        self.control_lock = self.root / "control.lock"
        # Shared by working clients. Its modification time is the idle clock.
        self.clients_lock = self.root / "clients.lock"
        # Shared by the hunts that are under way in this machine's processes.
        self.hunts_lock = self.root / "hunts.lock"
        # The server and its watcher each hold one while they run, which is how others know that they do.
        self.server_lock = self.root / "server.lock"
        self.watcher_lock = self.root / "watcher.lock"

    def create(self) -> None:
        for folder in (self.home, self.root, self.stores, self.log.parent):
            folders.private(folder)

    def has_password(self) -> bool:
        return self.password.exists() and self.password.stat().st_size > 0

    def read_password(self) -> str:
        return self.password.read_text().strip()

    def store_bytes(self, part: str = "") -> int:
        total = 0
        for folder, _, names in os.walk(self.data / part):
            for name in names:
                with suppress(FileNotFoundError):
                    total += Path(folder, name).stat().st_size
        return total

    def spare_stores(self) -> list[Path]:
        in_service = self.data.resolve()
        return [store for store in self.stores.glob("*/") if store.resolve() != in_service]

    def last_run(self) -> Run | None:
        try:
            return msgspec.json.decode(self.record.read_bytes(), type=Run)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def live_run(self) -> Run | None:
        return self.last_run() if is_locked(self.server_lock) else None

    def save(self, run: Run) -> None:
        write_private(self.record, msgspec.json.encode(run))
