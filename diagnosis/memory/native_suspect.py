"""Native memory that grows steadily, as a suspect beside Ruby's objects."""

import hashlib
import shlex

from heapgraph.common.sizes import size
from heapgraph.diagnosis.memory import advice, ledger
from heapgraph.diagnosis.memory.causes import LineGrowth
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.diagnosis.report import AllocationSite, Evidence, Holder, NoLine, Remedy, Suspect

NATIVE_PATH = "(native memory)"
NATIVE_KIND = "native"
_WHY = "C code allocates memory outside Ruby's heap, and nothing frees it."


def native_suspect(memory: MemoryReport, growth: LineGrowth, is_profiled: bool) -> Suspect:
    """`cypher` is left for the caller, who knows the queries."""
    series = next(each.bytes for each in memory.ledger if each.line == ledger.NATIVE)
    gained = sum(
        max(each.bytes[-1] - each.bytes[0], 0) for each in memory.ledger if each.line != ledger.OVERHEAD
    )
    gains = ", then ".join(map(size, growth.gains[-2:]))
    lead = next(iter(memory.native_sites), None)
    # An inferred line stays with its site, which says so: a suspect's line is a fact.
    certain = lead if lead and not lead.is_inferred else None
    return Suspect(
        path=NATIVE_PATH,
        class_name=NATIVE_PATH,
        trend="steady",
        grows_by="size",
        counts=[0] * len(series),
        bytes=list(series),
        holders=[Holder(None, NATIVE_KIND, NATIVE_PATH, NATIVE_PATH, None, None, None, probable=False)],
        via=[],
        holder_count=1,
        sites=[
            AllocationSite(
                site.line or site.library,
                site.function or site.library,
                site.gem or "",
                site.blocks[-1],
                site.blocks[-1] - site.blocks[0],
            )
            for site in memory.native_sites
        ],
        samples=[],
        fingerprint=hashlib.sha256(NATIVE_PATH.encode()).hexdigest()[:16],
        next=shlex.join(["heapgraph", "memory", *memory.dumps]) if is_profiled else advice.FIND_NATIVE,
        cypher="",
        evidence=Evidence(
            summary=f"malloc handed out {gains} more than Ruby's objects account for",
            unit="bytes",
            steps=growth.gains,
            pace=growth.pace,
            share=max(series[-1] - series[0], 0) / max(gained, 1),
        ),
        app_line=certain.app_line if certain else None,
        stacks=certain.stacks if certain else [],
        no_line=_why_no_line(memory, is_profiled),
        remedy=Remedy(lead.advice if lead else advice.UNSAMPLED, None, _WHY, None, False)
        if is_profiled
        else None,
    )


def _why_no_line(memory: MemoryReport, is_profiled: bool) -> NoLine | None:
    if not is_profiled or advice.WITHOUT_RUBY_FRAMES in memory.notes:
        return "no profile"
    if not memory.native_sites or memory.native_sites[0].is_inferred:
        return "few samples"
    return None if memory.native_sites[0].stacks else "no ruby stack"
