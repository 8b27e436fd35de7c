"""From a stopped, starting or damaged server to one that answers. Callers hold the control lock."""

import json
import re
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.common.errors import DatabaseError
from heapgraph.common.locks import is_locked, locked
from heapgraph.common.progress import Progress
from heapgraph.database.managed import aot, disk_space, processes, settings, stores
from heapgraph.database.managed.files import HOST, USERNAME, Run, ServerFiles
from heapgraph.database.managed.jars import Distribution

if TYPE_CHECKING:
    import neo4j

_SECONDS_TO_START = 300
_ATTEMPTS = 4
# A store that fails to open for one of these reasons is sound, and opens once the reason is gone.
_NOT_THE_STORES_FAULT = re.compile(
    "OutOfMemory|Cannot allocate|Too many open files|AccessDenied|Permission denied|Read-only file|FileLock"
)
_SYSTEM_DATABASE_FAILED = re.compile(r"Failed to start .*\[system\]")


class _StartError(Exception):
    def __init__(self, cause: str, healed: bool = False) -> None:
        super().__init__(cause)
        self.healed = healed


class _StoreError(_StartError):
    """The server runs, but cannot open the graph's store."""


class _AccountsError(_StartError):
    """The server cannot open its system database. It would wait for two minutes before it gave up."""


def bring_up(files: ServerFiles, progress: Progress, training_flags: Sequence[str] = ()) -> Run:
    idle_seconds = settings.idle_seconds()
    distribution = Distribution()
    inherited = files.live_run() if files.has_password() else None
    for _ in range(_ATTEMPTS):
        run = inherited or _spawn(files, distribution, training_flags, progress)
        try:
            _watch(files, run, idle_seconds)
            with progress.step("Starting Neo4j"):
                _await_answer(files, run)
        except _StartError as error:
            cause = str(error)
            processes.end_java(files.root)
            if not (inherited or _healed(files, distribution, error, progress)):
                break
            inherited = None
        else:
            stores.mark_finished(files)
            files.save(run := replace(run, ready=True))
            stores.sweep(files)
            aot.make_in_background(distribution)
            return run
    raise DatabaseError(
        f"Neo4j did not start: {cause}",
        f"Its logs are in {files.log.parent}. To begin again with no dumps, delete {files.home}.",
    )


def _healed(files: ServerFiles, distribution: Distribution, error: _StartError, progress: Progress) -> bool:
    """Remove the cause of a failed start, if that can be done without loss."""
    disk_space.refuse_if_full(files.root, str(error))
    disk_space.require_space(files.root, disk_space.MIN_BYTES)
    if error.healed or distribution.discard_damaged():
        return True
    if _NOT_THE_STORES_FAULT.search(str(error)):
        return False
    if isinstance(error, _StoreError) and not stores.is_unfinished(files):
        progress.warn(
            f"Neo4j failed, as {error}. That store is kept in {stores.set_aside(files)}, with whatever you wrote "
            "to it yourself. The dumps are put into a new one from their tables."
        )
        return True
    if isinstance(error, _AccountsError):
        stores.forget_accounts(files)
        return True
    return False


def await_browser(files: ServerFiles, run: Run) -> None:
    """Wait for the web server, which comes up a moment after the database."""
    hint = f"The logs are in {files.log.parent}."
    deadline = time.monotonic() + _SECONDS_TO_START
    while is_locked(files.server_lock) and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, run.http_port), timeout=10) as connection:
            connection.sendall(b"HEAD /browser/ HTTP/1.0\r\n\r\n")
            status = connection.recv(64).partition(b"\r")[0].decode(errors="replace")
            if " 200 " in status:
                return
            if status:
                raise DatabaseError(f"Neo4j Browser answers with {status}.", hint)
        time.sleep(0.05)
    raise DatabaseError(f"Neo4j Browser did not start: {cause_in(files.log)}", hint)


def cause_in(log: Path) -> str:
    return _cause(log.read_text(errors="replace"))


def _cause(output: str) -> str:
    """The innermost cause of the last Java exception, or else the last lines."""
    lines = [line.strip() for line in output.splitlines()]
    causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
    prose = [line for line in lines if line and not re.match(r"at |\.\.\. \d+ more", line)]
    return causes[-1] if causes else " ".join(prose[-3:]) or "it ended with no output."


def _spawn(
    files: ServerFiles, distribution: Distribution, training_flags: Sequence[str], progress: Progress
) -> Run:
    memory = settings.server_memory()
    disk_space.require_space(files.root, disk_space.MIN_BYTES)
    distribution.install(progress)
    processes.end_java(files.root)  # a server may still run although its record or lock file is gone
    stores.prepare(files)
    last = files.last_run()
    bolt_port = settings.free_port(last.bolt_port if last else None)
    http_port = settings.free_port(last.http_port if last else None, besides=bolt_port)
    settings.write_configuration(files.root, settings.configuration(bolt_port, http_port, memory))
    run = Run(0, bolt_port, http_port, distribution.version, memory)
    files.save(run)
    for remnant in (files.log, files.watcher_lock):
        remnant.unlink(missing_ok=True)
    command = processes.java_command(
        files.root,
        "-Xms128m",
        "-XX:MetaspaceSize=256m",  # spares a full collection during the first queries
        f"-Xmx{settings.heap_size(memory)}",
        *(training_flags or aot.flags(distribution, processes.SERVER)),
        processes.SERVER,
        f"--home-dir={files.root}",
        f"--config-dir={files.root / 'conf'}",
        "--console-mode",
    )
    environment = processes.java_environment(distribution)
    if not training_flags:
        environment["CLASSPATH"] = distribution.serving_class_path
    with locked(files.server_lock) as lock:
        pid = processes.detach(command, files.log, lock, environment)
    files.save(run := replace(run, pid=pid))
    return run


def _watch(files: ServerFiles, run: Run, idle_seconds: float) -> None:
    if not run.pid:
        raise _StartError("its launch was interrupted.")
    if not is_locked(files.watcher_lock):
        with locked(files.watcher_lock) as lock:
            arguments = [str(files.home), str(run.pid), str(idle_seconds)]
            processes.detach_module("watcher", arguments, files.log, lock)


def _await_answer(files: ServerFiles, run: Run) -> None:
    import neo4j

    deadline = time.monotonic() + _SECONDS_TO_START
    log_offset = files.debug_log.stat().st_size if files.debug_log.exists() else 0
    with neo4j.GraphDatabase.driver(run.uri, auth=(USERNAME, files.read_password())) as driver:
        while is_locked(files.server_lock):
            try:
                if run.greets() and _answers(files, driver, log_offset):
                    return
            except neo4j.exceptions.AuthError:
                processes.end_java(files.root)
                stores.forget_accounts(files)
                raise _StartError("it refuses its own password.", healed=True) from None
            for message, cause in _logged_errors(files, log_offset):
                if _SYSTEM_DATABASE_FAILED.match(message):
                    raise _AccountsError(f"it cannot open its accounts: {cause}")
            if time.monotonic() > deadline:
                raise DatabaseError(
                    f"Neo4j has not answered for {_SECONDS_TO_START} seconds.",
                    "It may be recovering a large store: retry later, or run `heapgraph db stop` first. "
                    f"Its logs are in {files.log.parent}.",
                )
            time.sleep(0.05)
    # Another program can take a port between our look and Neo4j's bind. The next attempt picks a new one.
    raise _StartError(cause_in(files.log), healed=b"Address already in use" in files.log.read_bytes())


def _answers(files: ServerFiles, driver: "neo4j.Driver", log_offset: int) -> bool:
    from neo4j.exceptions import DriverError, TransientError

    with suppress(DriverError, TransientError), driver.session(database="neo4j") as session:
        session.run("RETURN 1").consume()
        return True
    # A server whose store cannot be opened keeps running, and only says so when asked.
    with suppress(DriverError, TransientError), driver.session(database="system") as session:
        for message in session.run("SHOW DATABASE neo4j YIELD statusMessage").value():
            if message:
                errors = _logged_errors(files, log_offset)
                raise _StoreError(f"it cannot open its store: {errors[-1][1] if errors else message}")
    return False


def _logged_errors(files: ServerFiles, offset: int) -> list[tuple[str, str]]:
    """The message and the innermost cause of each exception in the debug log, from `offset` on."""
    errors = []
    with suppress(FileNotFoundError), files.debug_log.open("rb") as log:
        log.seek(offset)
        for line in log:
            with suppress(ValueError, KeyError):  # a line that is cut, or an entry without an exception
                if (entry := json.loads(line))["level"] == "ERROR":
                    errors.append((entry["message"], _cause(entry["stacktrace"])))
    return errors
