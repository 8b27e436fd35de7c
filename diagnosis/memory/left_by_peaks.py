"""Free memory that a peak has left behind is no fragmentation, and no setting of malloc would prevent it."""

from collections.abc import Sequence
from dataclasses import replace

from heapgraph.common.sizes import size
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory_report import MemoryFinding, MemoryReport
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.peak_report import Peak

_LEFT_OVER = {ledger.FREE, ledger.EMPTY_SLOTS}


def after_peaks(memory: MemoryReport, peaks: Sequence[Peak]) -> MemoryReport:
    left = {
        each.line: each.bytes[-1] for each in memory.ledger if _LEFT_OVER & set(each.line.split(ledger.AND))
    }
    if not peaks or not is_most(sum(peak.rise_bytes for peak in peaks), sum(left.values())):
        return memory
    findings = [
        MemoryFinding(each.line, "peak", f"{size(left[each.line])}, left over from a peak", "Lower the peak.")
        if each.line in left
        else each
        for each in memory.findings
    ]
    return replace(
        memory, findings=findings, cause=findings[0].cause if findings else memory.cause, pinned_by=[]
    )
