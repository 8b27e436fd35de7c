"""Find what a Ruby process keeps, who keeps it and which line to change. Start with `connect`."""

from importlib import import_module
from typing import TYPE_CHECKING

from heapgraph.api.browser import BrowserLink
from heapgraph.api.diff import Diff, DiffBy, Turnover
from heapgraph.api.dominators import DominatorTree, dominator_tree
from heapgraph.api.dump import Dump, TopBy
from heapgraph.api.export import ExportFormat, export
from heapgraph.api.flamegraphs import Flamegraph, FlamegraphOf, FlamegraphUnit, Frame, flamegraph
from heapgraph.api.flamegraphs.frames import AllocatedFrame, GrowthFrame, RetainedFrame
from heapgraph.api.graph import DEFAULT_TIMEOUT, Graph, connect
from heapgraph.api.leaks.budget import over_budget, read_accepted
from heapgraph.api.library import describe_queries, query_file
from heapgraph.api.live_leaks import program_leaks
from heapgraph.api.memory import memory_ledger, native_flamegraph, process_memory
from heapgraph.api.redaction.files import RedactedFile, redact
from heapgraph.api.report import HeapReport, report
from heapgraph.api.results import ObjectDetails, Summary, to_data
from heapgraph.api.retention import Retention, RetentionPath, Step, retention_path
from heapgraph.api.server import ServerStatus, server_status, start_server, stop_server
from heapgraph.api.walk import Walk, WalkEdge, WalkNode, walk
from heapgraph.api.whatif import WhatIf, whatif
from heapgraph.common.errors import (
    CaptureError,
    DatabaseError,
    DumpError,
    HeapgraphError,
    NotFoundError,
    QueryError,
    UsageError,
)
from heapgraph.common.followed import Stack
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Rows
from heapgraph.diagnosis.memory_report import (
    LedgerLine,
    MemoryFinding,
    MemoryReport,
    NativeSite,
    PinningSite,
)
from heapgraph.diagnosis.report import (
    Accumulation,
    AllocationSite,
    Evidence,
    Holder,
    LeakReport,
    Observed,
    ProcessReport,
    Remedy,
    SetAside,
    Suspect,
)

if TYPE_CHECKING:
    from heapgraph.api.live import (
        TREND_LENGTH,
        Captured,
        ClassTrend,
        LiveProcess,
        ProcessDumps,
        ProcessEndedError,
        ProcessInfo,
        Program,
        Sample,
        Stats,
        TraceEvent,
        Watcher,
        agent_path,
        attach,
        default_folder,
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
    "DEFAULT_TIMEOUT",
    "TREND_LENGTH",
    "Accumulation",
    "AllocatedFrame",
    "AllocationSite",
    "BrowserLink",
    "CaptureError",
    "Captured",
    "ClassTrend",
    "DatabaseError",
    "Diff",
    "DiffBy",
    "DominatorTree",
    "Dump",
    "DumpError",
    "Evidence",
    "ExportFormat",
    "Flamegraph",
    "FlamegraphOf",
    "FlamegraphUnit",
    "Frame",
    "Graph",
    "GrowthFrame",
    "HeapReport",
    "HeapgraphError",
    "Holder",
    "LeakReport",
    "LedgerLine",
    "LiveProcess",
    "MemoryFigures",
    "MemoryFinding",
    "MemoryReport",
    "NativeSite",
    "NotFoundError",
    "ObjectDetails",
    "Observed",
    "PinningSite",
    "ProcessDumps",
    "ProcessEndedError",
    "ProcessInfo",
    "ProcessReport",
    "Program",
    "Progress",
    "QueryError",
    "RedactedFile",
    "Remedy",
    "RetainedFrame",
    "Retention",
    "RetentionPath",
    "Rows",
    "Sample",
    "ServerStatus",
    "SetAside",
    "Stack",
    "Stats",
    "Step",
    "Summary",
    "Suspect",
    "TopBy",
    "TraceEvent",
    "Turnover",
    "UsageError",
    "Walk",
    "WalkEdge",
    "WalkNode",
    "Watcher",
    "WhatIf",
    "agent_path",
    "attach",
    "connect",
    "default_folder",
    "describe_queries",
    "dominator_tree",
    "export",
    "flamegraph",
    "hunt",
    "live_processes",
    "memory_ledger",
    "native_flamegraph",
    "over_budget",
    "process_memory",
    "program_leaks",
    "query_file",
    "read_accepted",
    "redact",
    "report",
    "retention_path",
    "server_status",
    "start_server",
    "stop_server",
    "take_dumps",
    "take_worker_dumps",
    "to_data",
    "trace_calls",
    "walk",
    "whatif",
    "workers",
]
