"""Bulk import into a spare store, and the switch to it."""

import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from heapgraph.common.errors import DatabaseError
from heapgraph.common.locks import locked
from heapgraph.common.progress import Progress
from heapgraph.database.managed import aot, disk_space, launch, processes, settings, stores
from heapgraph.database.managed.files import ServerFiles
from heapgraph.database.managed.jars import Distribution


@contextmanager
def imported_store(files: ServerFiles, arguments: Sequence[str], progress: Progress) -> Iterator[Path]:
    """A new store filled by Neo4j's importer. It is deleted afterwards, unless it was put in service."""
    distribution = Distribution()
    distribution.install(progress)
    try:
        with ExitStack() as building:
            with locked(files.control_lock):
                store = stores.new_store(files)
                building.enter_context(locked(store))
            with progress.step("Importing into Neo4j"):
                flags = aot.flags(distribution, processes.ADMIN_TOOL)
                run_importer(store, distribution, arguments, files.log.with_name("import.log"), flags)
            yield store
    finally:
        with locked(files.control_lock):
            stores.sweep(files)


def switch(files: ServerFiles, store: Path, unchanged: Callable[[], bool], progress: Progress) -> bool:
    """Restart the server on `store`, unless something would be lost. No other client may be at work."""
    before = _end_of_log(files)
    if not unchanged():
        return False
    with locked(files.control_lock):
        with progress.step("Stopping Neo4j"):
            processes.end_java(files.root)
        # Browser takes no lock, so a user may have committed since `unchanged` looked.
        safe = _end_of_log(files) == before
        if safe:
            for old, new in zip(stores.system_folders(files.data), stores.system_folders(store), strict=True):
                shutil.copytree(old, new)
            stores.put_in_service(files, store)
        launch.bring_up(files, progress)
    return safe


def _end_of_log(files: ServerFiles) -> tuple[int, int]:
    """The newest transaction log's number and size. Logs are not preallocated, so every commit changes this."""
    logs = (files.data / "transactions" / "neo4j").glob("neostore.transaction.db.*")
    newest = max(logs, key=lambda log: int(log.suffix[1:]))
    return int(newest.suffix[1:]), newest.stat().st_size


def run_importer(
    store: Path, distribution: Distribution, arguments: Sequence[str], log: Path, flags: Sequence[str]
) -> None:
    memory = settings.server_memory()
    settings.write_configuration(store, settings.NO_PREALLOCATION | {"server.directories.data": "."})
    command = processes.java_command(
        store,
        f"-Xmx{settings.heap_size(memory)}",
        f"-Xms{min(settings.heap_size(memory), 600 * settings.MIB)}",
        *flags,
        processes.ADMIN_TOOL,
        *("database", "import", "full", "neo4j"),
        "--path-pattern-style=none",
        f"--max-off-heap-memory={memory}",
        *arguments,
    )
    environment = processes.java_environment(distribution)
    environment |= {"NEO4J_HOME": str(store), "NEO4J_CONF": str(store / "conf")}
    with log.open("wb") as output:
        status = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=store, env=environment
        ).returncode
    if status:
        disk_space.refuse_if_full(store.parent, launch.cause_in(log))
        disk_space.require_space(
            store.parent, disk_space.MIN_BYTES
        )  # a full disk also keeps the cause out of the log
        raise DatabaseError(
            f"Neo4j's importer ended with status {status}, and nothing was changed: {launch.cause_in(log)}",
            f"Its output is in {log}. If it lacked memory, raise HEAPGRAPH_SERVER_MEMORY.",
        )
