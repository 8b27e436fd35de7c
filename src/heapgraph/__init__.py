"""Find what a Ruby process keeps, who keeps it and which line to change.

with heapgraph.connect() as graph:
    report = graph.leaks("1.json", "2.json", "3.json")
"""

from heapgraph.api.dump import Dump
from heapgraph.api.graph import Graph, connect
from heapgraph.api.leaks.report import Accumulation, AllocationSite, Holder, LeakReport, Suspect
from heapgraph.api.results import ObjectDetails, Summary, to_data
from heapgraph.api.retention import Retention, RetentionPath, Step
from heapgraph.api.server import ServerStatus, server_status, start_server, stop_server
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Rows
from heapgraph.errors import (
    CaptureError,
    DatabaseError,
    DumpError,
    HeapgraphError,
    NotFoundError,
    QueryError,
    UsageError,
)

__all__ = [
    "Accumulation",
    "AllocationSite",
    "CaptureError",
    "DatabaseError",
    "Dump",
    "DumpError",
    "Graph",
    "HeapgraphError",
    "Holder",
    "LeakReport",
    "NotFoundError",
    "ObjectDetails",
    "Progress",
    "QueryError",
    "Retention",
    "RetentionPath",
    "Rows",
    "ServerStatus",
    "Step",
    "Summary",
    "Suspect",
    "UsageError",
    "connect",
    "server_status",
    "start_server",
    "stop_server",
    "to_data",
]
