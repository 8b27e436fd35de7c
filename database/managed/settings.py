"""What the server is told: its ports, its memory and its configuration file."""

import math
import os
import random
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil

from heapgraph.common.errors import DatabaseError, UsageError
from heapgraph.common.sizes import parse_size
from heapgraph.database.managed.files import HOST

MIB = 1 << 20
_MIN_MEMORY = 512 * MIB
_MAX_MEMORY = 16_384 * MIB
# Below the range that systems use for outgoing connections, so that the same port is free at the next start.
_PORTS = range(20_000, 32_000)
_IDLE_MINUTES = 120

# Unless told otherwise, Neo4j reports to its maker and announces itself on the local network.
NO_REPORTING = {
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "server.bolt.telemetry.enabled": "false",
    "dbms.fleet_manager.enabled": "false",
    "server.fleet_discovery.enabled": "false",
}
NO_PREALLOCATION = {"db.tx_log.preallocate": "false", "db.store.files.preallocate": "false"}


def configuration(bolt_port: int, http_port: int, memory: int) -> dict[str, str]:
    return (
        NO_REPORTING
        | NO_PREALLOCATION
        | {
            "server.default_listen_address": HOST,
            "server.bolt.listen_address": f"{HOST}:{bolt_port}",
            "server.bolt.advertised_address": f"{HOST}:{bolt_port}",
            "server.http.listen_address": f"{HOST}:{http_port}",
            "server.http.advertised_address": f"{HOST}:{http_port}",
            # Without this, Browser loads fonts and scripts from other hosts.
            "dbms.security.http_static_content_security_policy_header": (
                f"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob: ws://{HOST}:{bolt_port}"
            ),
            "server.http_enabled_modules": "BROWSER",
            # LOAD CSV may read neither files nor other hosts.
            "dbms.security.allow_csv_import_from_file_urls": "false",
            "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
            "server.memory.pagecache.size": str(memory - heap_size(memory)),
            # Neo4j deletes a transaction log only when it is full and a checkpoint has passed it.
            # With the defaults, 256 MB and 15 minutes, even a drop would make the store larger.
            "db.tx_log.rotation.retention_policy": "keep_none",
            "db.tx_log.rotation.size": "1M",
            "db.checkpoint.interval.time": "3s",
            "internal.dbms.index_population.workers": str(min(os.cpu_count() or 1, 4)),
            "internal.dbms.dump_diagnostics": "false",
            "internal.dbms.bolt.netty_server_shutdown_quiet_period_duration": "0s",
        }
    )


def write_configuration(neo4j_home: Path, settings: Mapping[str, str]) -> None:
    (neo4j_home / "conf").mkdir(exist_ok=True)
    lines = (f"{name}={value}\n" for name, value in settings.items())
    (neo4j_home / "conf" / "neo4j.conf").write_text("".join(lines), encoding="utf-8")


def heap_size(memory: int) -> int:
    """Half for Java's heap and half for the page cache. Both are ceilings, filled only on demand."""
    return memory // 2 // MIB * MIB


def server_memory() -> int:
    text = os.environ.get("HEAPGRAPH_SERVER_MEMORY")
    if not text:
        machine = min([psutil.virtual_memory().total, *cgroup_limits()])
        return max(_MIN_MEMORY, min(machine // 3, _MAX_MEMORY))
    with suppress(UsageError):
        if (memory := parse_size(text, "HEAPGRAPH_SERVER_MEMORY", is_binary=True)) >= _MIN_MEMORY:
            return memory
    raise UsageError(
        f"HEAPGRAPH_SERVER_MEMORY is {text!r}, which is not a size of 512M or more.",
        "Write it like 768M or 4G, or unset it.",
    )


def cgroup_limits(system: Path = Path("/")) -> Iterator[int]:
    """The memory limits of this process's control groups and of their ancestors, in versions 1 and 2."""
    groups = system / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            mount = system / "sys/fs/cgroup" / controllers
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            relative = Path(group.lstrip("/"))
            for folder in (relative, *relative.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    yield int((mount / folder / name).read_text())


def idle_seconds() -> float:
    text = os.environ.get("HEAPGRAPH_IDLE_MINUTES") or _IDLE_MINUTES
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 60 or math.inf
    raise UsageError(
        f"HEAPGRAPH_IDLE_MINUTES is {text!r}, which is not a number of minutes.",
        "Give a number such as 30, or 0 to keep the server running.",
    )


def free_port(preferred: int | None = None, besides: int | None = None) -> int:
    # SystemRandom, because programs that seed `random` alike would all pick the same port.
    for port in chain([preferred] if preferred else [], random.SystemRandom().sample(_PORTS, 100)):
        if port != besides and _is_free(port):
            return port
    raise DatabaseError(f"No port on {HOST} is free for Neo4j.", "Use a Neo4j of your own with --uri.")


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
