"""Made-up evidence about one Array, for tests of the rules."""

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.survival import Survival
from heapgraph.diagnosis.evidence import ProcessEvidence
from heapgraph.diagnosis.growth.detection import find_growth
from heapgraph.diagnosis.growth.observations import DumpFigures, HolderSnapshot, Observations, PathHistory

HEAP_BYTES = 100_000_000
MB = 1_000_000


def array_evidence(
    counts, size=40, released=None, work=None, times=None, limits=None, path="Log → Array", objects=None
):
    """It has `counts` objects of `size` bytes. By each dump it has let its `released` oldest go."""
    sizes, ones = [count * size for count in counts], [1] * len(counts)
    entries = PathHistory(
        *("key", f"{path} → Entry", "Entry", "application", "constant", counts, sizes, sizes, sizes, counts),
        *([size] * len(counts), ["0x2"] * len(counts), ["0x2"], [], [], {}, "above", path, ones, ["0x1"], []),
    )
    seen = Observations(
        [
            DumpFigures(str(at), HEAP_BYTES, work and work[at], objects=objects, time=times and times[at])
            for at in range(len(counts))
        ],
        [entries],
        [
            HolderSnapshot(
                "key", at, "owner", "container", "Array", path, "above", None, 1, ["0x1"], [count], [count]
            )
            for at, count in enumerate(counts)
        ],
        {"Entry": counts},
    )
    gone = released or [0] * len(counts)
    kept = [0, *(max(counts[at] - gone[at + 1] + gone[at], 0) for at in range(len(counts) - 1))]
    still_held = [max(count - gone[-1] + gone[at], 0) for at, count in enumerate(counts)]
    arrived = counts[-1] - kept[-1]
    survival = Survival(counts, counts, kept, still_held, True, arrived, 0, "0x2", 5, 5, False, limits or {})
    return ProcessEvidence(seen, {growth.name: survival for growth in find_growth(seen)})


def memory_figures(native, ruby=5):
    """In MB, beside 10 of files and 10 of heap pages."""
    used = round((native + ruby) * MB)
    return MemoryFigures(
        **dict.fromkeys(["library_data_bytes", "stack_bytes", "jit_code_bytes", "malloc_free_bytes"], 0),
        rss_bytes=20 * MB + used,
        anonymous_bytes=10 * MB + used,
        heap_page_bytes=10 * MB,
        slot_bytes=10 * MB,
        content_bytes=round(ruby * MB),
        malloc_used_bytes=used,
    )
