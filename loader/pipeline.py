"""From a file to analysed tables and an outline, without a database."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heapgraph.common.progress import Progress
from heapgraph.common.sidecars import ARCHIVE_SUFFIXES
from heapgraph.database.managed import disk_space
from heapgraph.loader import readers
from heapgraph.loader.analysis.memory_limit import analysis_threads
from heapgraph.loader.analysis.stages import analyse
from heapgraph.loader.heap.tables import HeapTables
from heapgraph.loader.outline.building import build_outline
from heapgraph.loader.outline.elements import Outline, save_outline
from heapgraph.loader.outline.tracks import followed_nodes, keep_followed
from heapgraph.loader.readers.source import open_source
from heapgraph.loader.redaction.tables import redact
from heapgraph.loader.store.dump_files import Properties
from heapgraph.loader.store.request import Request
from heapgraph.loader.store.table_cache import TableCache

_USUAL_COMPRESSION_RATIO = 10


@dataclass
class Parsed:
    tables: HeapTables
    content_digest: str
    has_sidecar: bool


@dataclass
class Prepared:
    tables: HeapTables
    content_digest: str
    outline: Outline
    properties: Properties  # of its `Dump` node, but for the name


def prepare(
    request: Request, stamp: str | None, workspace: Path, cache: TableCache, progress: Progress
) -> Prepared:
    """The tables are left in `workspace`."""
    disk_space.require_space(workspace, _table_bytes(request.path) + disk_space.RESERVE_BYTES)
    (workspace / "tables").mkdir(0o700)
    parsed = parse(request.path, workspace / "tables", progress, request.allow_truncated, request.member)
    if stamp:
        cache.remember_digest(stamp, parsed.content_digest)
    # A recording's dump has only stand-ins, which no answer should quote as if they were values.
    is_redacted = request.redacts or parsed.tables.catalog.process.get("redacted") is True
    key = cache.key if is_redacted else None
    graph, properties = outline(parsed, progress, key, request.memory)
    properties |= request.properties()
    properties |= {
        "digest": request.digest(parsed.content_digest),
        "redacted": is_redacted,
        "hash_key": cache.identity if key else "none",
    }
    known = {name: value for name, value in properties.items() if value is not None}
    return Prepared(parsed.tables, parsed.content_digest, graph, known)


def parse(
    path: Path | None, folder: Path, progress: Progress, allow_truncated: bool, shown: Path | None = None
) -> Parsed:
    tables = HeapTables(folder)
    with open_source(path, progress, allow_truncated, shown) as source:
        readers.read(source, tables)
        if source.followed:
            keep_followed(source.followed, tables)
        return Parsed(tables, source.digest(), source.sidecar is not None)


def outline(
    parsed: Parsed, progress: Progress, redaction_key: bytes | None, memory: int | None
) -> tuple[Outline, dict[str, Any]]:
    tables = parsed.tables
    threads = analysis_threads(tables, memory)
    with progress.step(f"Analysing {tables.catalog.objects:,} objects"):
        if redaction_key:
            redact(tables, redaction_key)
        graph, properties = build_outline(tables, *analyse(tables, threads))
        graph.nodes.extend(followed := followed_nodes(tables))
        save_outline(graph, tables.folder)
    return graph, {**properties, "named": parsed.has_sidecar, "followed": bool(followed)}


def _table_bytes(dump: Path | None) -> int:
    """An estimate: the tables take about 0.7 times the dump's text, and a little more while they are made."""
    if dump is None:
        return 0
    return dump.stat().st_size * (_USUAL_COMPRESSION_RATIO if dump.suffix in ARCHIVE_SUFFIXES else 1)
