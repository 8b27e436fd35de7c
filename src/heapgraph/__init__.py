"""Find what a Ruby process keeps, who keeps it and which line to change. Start with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING

from heapgraph.api.browser import BrowserLink
from heapgraph.api.diff import Diff
from heapgraph.api.dominators import DominatorTree
from heapgraph.api.dump import Dump
from heapgraph.api.flamegraphs import Flamegraph
from heapgraph.api.graph import Graph, connect
from heapgraph.api.leaks.budget import over_budget, read_accepted
from heapgraph.api.library import describe_queries, query_file
from heapgraph.api.live_leaks import program_leaks
from heapgraph.api.memory import process_memory
from heapgraph.api.redaction.files import redact
from heapgraph.api.report import HeapReport
from heapgraph.api.results import ObjectDetails, Summary, to_data
from heapgraph.api.retention import Retention, RetentionPath, retention_path
from heapgraph.api.server import server_status, start_server, stop_server
from heapgraph.api.walk import Walk
from heapgraph.api.whatif import WhatIf
from heapgraph.common.errors import (
    CaptureError,
    DatabaseError,
    DumpError,
    HeapgraphError,
    NotFoundError,
    QueryError,
    UsageError,
)
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Rows
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.diagnosis.report import LeakReport

if TYPE_CHECKING:
    from heapgraph.api.live import (
        Program,
        Watcher,
        agent_path,
        attach,
        hunt,
        live_processes,
        take_dumps,
        take_worker_dumps,
        trace_calls,
        workers,
    )
else:

    def __getattr__(name: str) -> object:
        """The names for live processes are imported on first use, so that questions start without them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("heapgraph.api.live"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "BrowserLink",
    "CaptureError",
    "DatabaseError",
    "Diff",
    "DominatorTree",
    "Dump",
    "DumpError",
    "Flamegraph",
    "Graph",
    "HeapReport",
    "HeapgraphError",
    "LeakReport",
    "MemoryReport",
    "NotFoundError",
    "ObjectDetails",
    "Program",
    "Progress",
    "QueryError",
    "Retention",
    "RetentionPath",
    "Rows",
    "Summary",
    "UsageError",
    "Walk",
    "Watcher",
    "WhatIf",
    "agent_path",
    "attach",
    "connect",
    "describe_queries",
    "hunt",
    "live_processes",
    "over_budget",
    "process_memory",
    "program_leaks",
    "query_file",
    "read_accepted",
    "redact",
    "retention_path",
    "server_status",
    "start_server",
    "stop_server",
    "take_dumps",
    "take_worker_dumps",
    "to_data",
    "trace_calls",
    "workers",
]
