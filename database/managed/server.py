"""The managed server as its clients see it.

Every command comes through here, so whatever a running server does not need is imported late.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from heapgraph.common import folders
from heapgraph.common.errors import DatabaseError
from heapgraph.common.locks import SharedLock, is_locked, locked
from heapgraph.common.progress import Progress
from heapgraph.database.managed import disk_space
from heapgraph.database.managed.files import USERNAME, Run, ServerFiles

_SECONDS_FOR_OTHERS_TO_FINISH = 3


@dataclass(frozen=True)
class Endpoint:
    uri: str
    username: str
    password: str = field(repr=False)
    browser_url: str
    pid: int


@dataclass(frozen=True)
class ServerStatus:
    """The fields that describe a running server are None while it is stopped."""

    running: bool
    pid: int | None
    uri: str | None
    browser_url: str | None
    version: str
    home: Path
    username: str
    password_file: Path
    log_folder: Path
    store_bytes: int
    memory_bytes: int | None
    memory_limit_bytes: int | None


class ManagedServer:
    """One client's handle on the Neo4j of a heapgraph home."""

    def __init__(self, home: Path | None = None, progress: Progress | None = None) -> None:
        if sys.platform == "win32":
            raise DatabaseError("heapgraph cannot run Neo4j on Windows.", "Run it under WSL.")
        self._files = ServerFiles(home or folders.home())
        self._progress = progress or Progress()
        self._clients = SharedLock(self._files.clients_lock)

    def start(self) -> Endpoint:
        """Return once the database answers queries, after downloading and starting it if need be."""
        return self._endpoint(self._start())

    def start_browser(self) -> Endpoint:
        """As `start`, but also wait until `browser_url` answers."""
        from heapgraph.database.managed.launch import await_browser

        run = self._start()
        await_browser(self._files, run)
        return self._endpoint(run)

    def stop(self) -> bool:
        """Stop the server, and say whether it was running."""
        from heapgraph.database.managed.processes import end_java

        if not self._files.root.exists():
            return False
        with self._file_errors(), locked(self._files.control_lock):
            # A clean stop writes files, so on a full disk it would only hang.
            return end_java(self._files.root, gently=disk_space.has_space(self.folder, disk_space.MIN_BYTES))

    def stop_failed(self, pid: int) -> None:
        """Stop a server that has stopped serving, unless another client has replaced it already."""
        from heapgraph.database.managed.processes import end_java

        self.require_space(disk_space.MIN_BYTES)
        with self._file_errors(), locked(self._files.control_lock):
            if (run := self._files.live_run()) and run.pid == pid:
                # Whatever it wrote now could only add to the damage. The next start recovers from the log.
                end_java(self._files.root, gently=False)

    @property
    def folder(self) -> Path:
        return self._files.root

    def require_space(self, needed: int) -> None:
        with self._file_errors():
            disk_space.require_space(self.folder, needed)

    def graph_bytes(self) -> int:
        """The size of the graph's files, without the transaction logs."""
        return self._files.store_bytes("databases/neo4j")

    @property
    def awaits_restoring(self) -> bool:
        """Whether the store replaces one that was set aside, and still lacks its dumps."""
        return self._files.awaits_restoring.exists()

    def mark_restored(self) -> None:
        self._files.awaits_restoring.unlink(missing_ok=True)

    def status(self) -> ServerStatus:
        """Describe the server without starting or downloading anything."""
        import psutil

        from heapgraph.database.managed.jars import Distribution

        files = self._files
        with self._file_errors():
            run = files.live_run()
        resident = None
        if run and run.pid:
            with suppress(psutil.Error):
                resident = psutil.Process(run.pid).memory_info().rss
        return ServerStatus(
            running=run is not None,
            pid=run.pid if run else None,
            uri=run.uri if run else None,
            browser_url=run.browser_url if run else None,
            version=run.version if run else Distribution().version,
            home=files.home,
            username=USERNAME,
            password_file=files.password,
            log_folder=files.log.parent,
            store_bytes=files.store_bytes(),
            memory_bytes=resident,
            memory_limit_bytes=run.memory if run else None,
        )

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep away the idle stop, and other handles' `replace_store`. Enter it before `start`."""
        with self._file_errors():
            self._files.create()
        with self._clients.held():
            try:
                yield
            finally:
                with suppress(FileNotFoundError):
                    os.utime(self._files.clients_lock)

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """Meanwhile the server leaves the processor to other programs, and no AOT caches are begun."""
        with self._file_errors():
            self._files.create()
        with SharedLock(self._files.hunts_lock).held():
            yield

    def has_other_clients(self) -> bool:
        """Whether `replace_store` would give way if it ended now."""
        with self._file_errors(), self._clients.alone(0) as alone:
            return not alone

    def replace_store(
        self, import_arguments: Sequence[str], unchanged: Callable[[], bool]
    ) -> Endpoint | None:
        """Replace the whole graph by what `neo4j-admin database import full` makes of the arguments.

        The old graph is served during the import. `unchanged` is called just before the switch, with other
        clients kept out. If it returns False, or another client is still at work, the old graph stays and the
        result is None. Either way the server may have restarted, so open connections anew. Give absolute paths.
        """
        from heapgraph.database.managed import importer

        files, progress = self._files, self._progress
        with (
            self.in_use(),
            self._file_errors(),
            importer.imported_store(files, import_arguments, progress) as store,
            self._clients.alone(_SECONDS_FOR_OTHERS_TO_FINISH) as alone,
        ):
            if not alone:
                return None
            self.start()
            return self.start() if importer.switch(files, store, unchanged, progress) else None

    def _start(self) -> Run:
        files = self._files
        with self._file_errors():
            run = files.live_run()
            if not (run and self._is_in_order(run)):
                from heapgraph.database.managed.launch import bring_up

                files.create()
                if is_locked(files.control_lock):
                    with self._progress.step("Waiting for Neo4j"), locked(files.control_lock):
                        pass
                with locked(files.control_lock):
                    run = bring_up(files, self._progress)
            files.clients_lock.touch()
            return run

    def _is_in_order(self, run: Run) -> bool:
        files = self._files
        return (
            run.ready
            and files.has_password()
            and is_locked(files.watcher_lock)
            and all(is_locked(store) for store in files.spare_stores())
            and run.greets()
        )

    def _endpoint(self, run: Run) -> Endpoint:
        return Endpoint(run.uri, USERNAME, self._files.read_password(), run.browser_url, run.pid)

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DatabaseError(
                f"Cannot use the files of the managed Neo4j: {error}",
                "HEAPGRAPH_HOME and HEAPGRAPH_CACHE must name writable folders on a disk with room.",
            ) from error
