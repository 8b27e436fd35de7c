"""The verdict on a program, which may have several processes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from heapgraph.api.graph import Graph
from heapgraph.api.leaks import LeakReport, find_leaks

if TYPE_CHECKING:
    from heapgraph.capture.program import ProcessDumps


def program_leaks(graph: Graph, dumps: Sequence["ProcessDumps"]) -> LeakReport:
    """Look for a leak in each process that `Program.capture` dumped."""
    return find_leaks(
        [graph.dump(file) for process in dumps for file in (*process.files, *process.peak_files)]
    )
