"""What each category of the ledger means when it grows, and what to do about it.

tests/diagnosis/remedies/test_settings.py runs every setting that is named here.
"""

from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory_report import MemoryCause

FIND_NATIVE = "heapgraph hunt --native -- COMMAND"
UNSAMPLED = (
    "The profile shows no code whose memory rose steadily. If it goes on growing, pass a longer --for."
)
WITHOUT_RUBY_FRAMES = (
    "The native profile has no Ruby lines. They need jemalloc 5.3 or later, and a C compiler."
)

CAUSES: dict[str, MemoryCause] = {
    ledger.RUBY_OBJECTS: "ruby objects",
    ledger.NATIVE: "native",
    ledger.FREE: "fragmentation",
    ledger.EMPTY_SLOTS: "empty slots",
    ledger.JIT: "jit",
    ledger.STACKS: "stacks",
    ledger.TRANSIENT_HEAP: "none",
}
MEANINGS = {
    ledger.NATIVE: "C code has allocated it, and no Ruby object reports it",
    ledger.FREE: "fragmentation: it has been freed, perhaps after a burst, but malloc keeps it",
    ledger.EMPTY_SLOTS: "bloat: Ruby keeps the heap pages that a burst of objects needed",
    ledger.JIT: "compiled code, and the compiler's data",
    ledger.STACKS: "of threads and fibers",
    ledger.TRANSIENT_HEAP: "Ruby's scratch space for young arrays and hashes",
    ledger.FILES: "code, mapped files and shared memory",
    ledger.UNEXPLAINED: "it is not from Ruby's heap or malloc",
}
_ADVICE = {
    ledger.RUBY_OBJECTS: "`heapgraph diff` on the first and last dump shows what was added.",
    ledger.NATIVE: f"`{FIND_NATIVE}` names the C function, and the line that calls it.",
    ledger.EMPTY_SLOTS: "Make fewer objects at once, as with find_each or streaming. GC.compact frees pinned pages; "
    "RUBY_GC_HEAP_FREE_SLOTS_MAX_RATIO=0.25 gives more of the empty ones back.",
    ledger.JIT: "YJIT stops at --yjit-mem-size=MIB (128 by default), or before Ruby 3.4 at --yjit-exec-mem-size=MIB.",
    ledger.STACKS: "Run fewer at once, in a pool. RUBY_THREAD_VM_STACK_SIZE and RUBY_THREAD_MACHINE_STACK_SIZE cap "
    "each thread's (1 MiB each by default), and the same with FIBER each fiber's.",
    ledger.TRANSIENT_HEAP: "It stops at 34 MB, and Ruby 3.3 has none.",
    ledger.FILES: "Linux takes pages of files back when memory is short. /proc/PID/smaps lists them.",
    ledger.UNEXPLAINED: "A library maps it for itself, as V8 and Go do. /proc/PID/smaps lists the mappings.",
}
_AGAINST_FRAGMENTATION = {
    "glibc": "Start Ruby with MALLOC_ARENA_MAX=2, or with jemalloc preloaded. malloc_trim(0), which "
    "Process.warmup calls from Ruby 3.3, gives whole free pages back.",
    "jemalloc": "Start Ruby with MALLOC_CONF=dirty_decay_ms:1000,narenas:2,background_thread:true.",
}
_WITHOUT_MALLOC = (
    "Malloc's own figures could not be had, so native memory and free memory share a line. "
    "They need Linux with glibc or jemalloc, Ruby's fiddle library, and a fork."
)


def advice_on(line: str, figures: MemoryFigures) -> str:
    if line == ledger.FREE:
        tracing = " Allocation tracing adds to it, so measure without." if figures.tracer_record_bytes else ""
        return _AGAINST_FRAGMENTATION[figures.allocator or "glibc"] + tracing
    return _ADVICE.get(
        line, "It may be a native leak or fragmentation. A run with MALLOC_ARENA_MAX=2 eases only the second."
    )


def limits_of(figures: MemoryFigures) -> list[str]:
    """What the ledger could not measure."""
    notes = {
        "Without a dump, what Ruby's objects own outside their slots shares a line with native memory, and with "
        "the allocation tracer's table if tracing is on. Garbage not yet collected counts too.": figures.content_bytes
        is None,
        _WITHOUT_MALLOC: figures.malloc_used_bytes is None,
        "Part of the process is swapped out, so the lines of malloc's memory are rough.": bool(
            figures.swap_bytes
        ),
    }
    return [note for note, applies in notes.items() if applies]
