"""Native memory that grows steadily, as a suspect beside Ruby's objects."""

import hashlib
import shlex

from heapgraph.common.sizes import size
from heapgraph.diagnosis.memory import advice, ledger
from heapgraph.diagnosis.memory.causes import LineGrowth
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.diagnosis.report import AllocationSite, Evidence, Holder, Suspect

NATIVE_PATH = "(native memory)"
NATIVE_KIND = "native"


def native_suspect(memory: MemoryReport, growth: LineGrowth) -> Suspect:
    """`cypher` is left for the caller, who knows the queries."""
    series = next(each.bytes for each in memory.ledger if each.line == ledger.NATIVE)
    gained = sum(
        max(each.bytes[-1] - each.bytes[0], 0) for each in memory.ledger if each.line != ledger.OVERHEAD
    )
    gains = ", then ".join(map(size, growth.gains[-2:]))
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
        next=shlex.join(["heapgraph", "memory", *memory.dumps])
        if memory.native_sites
        else advice.FIND_NATIVE,
        cypher="",
        evidence=Evidence(
            summary=f"malloc handed out {gains} more than Ruby's objects account for",
            unit="bytes",
            steps=growth.gains,
            pace=growth.pace,
            share=max(series[-1] - series[0], 0) / max(gained, 1),
        ),
    )
