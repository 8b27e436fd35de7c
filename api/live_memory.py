"""Where a running process's memory is, whether or not it has the agent."""

from heapgraph.api.live import attach
from heapgraph.api.memory import process_memory
from heapgraph.capture import mappings, processes
from heapgraph.capture.live import NoAgentError
from heapgraph.common.progress import Progress
from heapgraph.common.sizes import size
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory_report import LedgerLine, MemoryReport

_ARENAS, _OTHER = "malloc's arenas", "other anonymous memory"


def memory_of_pid(
    pid: int, progress: Progress, *, fork: bool, via: str | None, load_agent: bool
) -> MemoryReport:
    try:
        with attach(pid, progress=progress, via=via, load_agent=load_agent) as process:
            return process_memory(process, fork=fork)
    except NoAgentError:
        if not processes.is_cruby(pid):
            raise
    return _from_outside(pid)


def _from_outside(pid: int) -> MemoryReport:
    found = mappings.resident(pid)
    lines = {
        _ARENAS: found.arenas,
        _OTHER: found.other,
        ledger.JIT: found.jit_code,
        ledger.STACKS: found.stacks,
        ledger.FILES: found.files,
    }
    notes = [
        "No agent was reached, so this is what /proc tells. The arenas hold the contents of objects, native "
        "memory and freed memory. The other anonymous memory has Ruby's heap pages from 3.1 on, large blocks, and all "
        "of jemalloc's memory. --attach tells these apart."
    ]
    if highest := processes.status_field(pid, "VmHWM"):
        notes.append(f"Its highest RSS so far was {size(int(highest.split()[0]) << 10)}.")
    if found.swapped:
        notes.append(f"Another {size(found.swapped)} is swapped out.")
    return MemoryReport(
        cause="unknown",
        rss_bytes=[sum(lines.values())],
        ledger=[LedgerLine(line, [amount]) for line, amount in lines.items()],
        private_bytes=[found.private],
        findings=[],
        notes=notes,
    )
