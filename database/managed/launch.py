"""From a stopped, starting or damaged server to one that answers. Callers hold the control lock."""

import re
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from heapgraph.common.progress import Progress
from heapgraph.database.managed import aot, processes, settings, stores
from heapgraph.database.managed.jars import Distribution
from heapgraph.database.managed.layout import HOST, USERNAME, Layout, Run
from heapgraph.database.managed.locks import is_locked, locked
from heapgraph.errors import DatabaseError

_SECONDS_TO_START = 300
_ATTEMPTS = 3


def bring_up(layout: Layout, progress: Progress, training_flags: Sequence[str] = ()) -> Run:
    idle_seconds = settings.idle_seconds()
    distribution = Distribution()
    run = layout.live_run() if layout.has_password() else None
    for _ in range(_ATTEMPTS):
        inherited = run is not None
        cached = [] if training_flags else aot.flags(distribution, processes.SERVER)
        if run is None:
            memory = settings.server_memory()
            distribution.install(progress)
            run = _spawn(layout, distribution, memory, [*training_flags, *cached])
        if not is_locked(layout.watcher_lock):
            with locked(layout.watcher_lock) as lock:
                arguments = [str(layout.home), str(run.pid), str(idle_seconds)]
                processes.detach_module("watcher", arguments, layout.log, lock)
        with progress.step("Starting Neo4j"):
            answered = _await_answer(layout, run)
        if answered:
            stores.mark_finished(layout)
            layout.save(run := replace(run, ready=True))
            stores.sweep(layout)
            aot.make_in_background(distribution)
            return run
        run = None
        port_was_taken = "Address already in use" in layout.log.read_text(errors="replace")
        if inherited or port_was_taken or distribution.discard_damaged():
            continue
        if not cached:
            break
        aot.discard(distribution, processes.SERVER)
    raise DatabaseError(
        f"Neo4j did not start: {cause_in(layout.log)}",
        f"Its logs are in {layout.log.parent}. To begin again without the loaded dumps, delete {layout.home}.",
    )


def await_browser(layout: Layout, run: Run) -> None:
    """Wait for the web server, which comes up a moment after the database."""
    deadline = time.monotonic() + _SECONDS_TO_START
    while is_locked(layout.server_lock) and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, run.http_port), timeout=10) as connection:
            connection.sendall(b"HEAD /browser/ HTTP/1.0\r\n\r\n")
            if b" 200 " in connection.recv(64):
                return
        time.sleep(0.05)
    raise DatabaseError(
        f"Neo4j Browser did not start: {cause_in(layout.log)}", f"The logs are in {layout.log.parent}."
    )


def cause_in(log: Path) -> str:
    """The innermost cause of the last Java exception, or else the last lines."""
    lines = [line.strip() for line in log.read_text(errors="replace").splitlines()]
    causes = [line.removeprefix("Caused by: ") for line in lines if line.startswith("Caused by: ")]
    prose = [line for line in lines if line and not re.match(r"at |\.\.\. \d+ more", line)]
    return causes[-1] if causes else " ".join(prose[-3:]) or "it ended without a word."


def _spawn(layout: Layout, distribution: Distribution, memory: int, flags: Sequence[str]) -> Run:
    processes.end_java(layout.root)  # one whose record was lost
    stores.prepare(layout)
    last = layout.last_run()
    bolt_port = settings.free_port(last.bolt_port if last else None)
    http_port = settings.free_port(last.http_port if last else None, besides=bolt_port)
    settings.write_configuration(layout.root, settings.configuration(bolt_port, http_port, memory))
    run = Run(0, bolt_port, http_port, distribution.version, memory)
    layout.save(run)
    for remnant in (layout.log, layout.watcher_lock):
        remnant.unlink(missing_ok=True)
    command = processes.java_command(
        layout.root,
        "-Xms128m",
        f"-Xmx{settings.heap_size(memory)}",
        *flags,
        processes.SERVER,
        f"--home-dir={layout.root}",
        f"--config-dir={layout.root / 'conf'}",
        "--console-mode",
    )
    with locked(layout.server_lock) as lock:
        pid = processes.detach(command, layout.log, lock, processes.java_environment(distribution))
    layout.save(run := replace(run, pid=pid))
    return run


def _await_answer(layout: Layout, run: Run) -> bool:
    """Wait for the answer to a query. False if the server ends first."""
    import neo4j

    deadline = time.monotonic() + _SECONDS_TO_START
    with neo4j.GraphDatabase.driver(run.uri, auth=(USERNAME, layout.read_password())) as driver:
        while run.pid and is_locked(layout.server_lock):
            if run.greets():
                try:
                    with driver.session(database="neo4j") as session:
                        session.run("RETURN 1").consume()
                    return True
                except (neo4j.exceptions.DriverError, neo4j.exceptions.TransientError):
                    pass
            if time.monotonic() > deadline:
                raise DatabaseError(
                    f"Neo4j has not answered for {_SECONDS_TO_START} seconds: {cause_in(layout.log)}",
                    "It may be recovering a large store: retry later, or run `heapgraph db stop` first.",
                )
            time.sleep(0.05)
    return False
