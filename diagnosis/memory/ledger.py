"""From a process's figures, which overlap, to lines that add up to its RSS."""

from collections.abc import Sequence

from heapgraph.common.memory_figures import MemoryFigures

RUBY_OBJECTS = "ruby objects"
EMPTY_SLOTS = "empty slots"
NATIVE = "native"
FREE = "free inside malloc"
JIT = "jit"
STACKS = "stacks"
TRANSIENT_HEAP = "transient heap"
FILES = "programs and files"
OVERHEAD = "heapgraph"
UNEXPLAINED = "unexplained"
# Without a dump, Ruby's objects are known only by their slots.
RUBY_SLOTS = "ruby slots"
RUBY_CONTENTS = "ruby contents"
ORDER = (
    *(RUBY_OBJECTS, RUBY_SLOTS, EMPTY_SLOTS, RUBY_CONTENTS, NATIVE, FREE),
    *(JIT, STACKS, TRANSIENT_HEAP, FILES, OVERHEAD, UNEXPLAINED),
)
AND = " + "

# Arrays, strings and hash tables grow by doubling at most, so up to half of one may never have been written to.
_UNTOUCHED_SHARE = 0.5
# The fork that asks malloc takes about this much from it, which the process itself does not have.
_PROBE_BYTES = 1_200_000

Ledger = dict[str, int]


def comparable(series: Sequence[MemoryFigures]) -> list[MemoryFigures]:
    """Only the figures that all have, so that each gets the same lines."""
    shared = set.intersection(*(set(each.known()) for each in series))
    return [MemoryFigures(**{name: getattr(each, name) for name in shared}) for each in series]


def split(figures: MemoryFigures) -> Ledger:
    """Each line takes what it claims of what the surer lines before it have left, so none is negative."""
    left = figures.rss_bytes or 0
    lines: Ledger = {}

    def take(line: str, claimed: int) -> None:
        nonlocal left
        taken = max(0, min(claimed, left))
        lines[line] = lines.get(line, 0) + taken
        left -= taken

    has_dump = figures.content_bytes is not None
    unknown = [] if has_dump else [RUBY_CONTENTS]
    if figures.anonymous_bytes is None:
        unknown.append(FILES)
    else:
        take(FILES, left - figures.anonymous_bytes + (figures.library_data_bytes or 0))
    take(RUBY_OBJECTS if has_dump else RUBY_SLOTS, figures.slot_bytes or 0)
    take(EMPTY_SLOTS, (figures.heap_page_bytes or 0) - (figures.slot_bytes or 0))
    for line, claimed in ((STACKS, figures.stack_bytes), (JIT, figures.jit_code_bytes)):
        unknown.append(line) if claimed is None else take(line, claimed)

    if figures.malloc_free_bytes is None or figures.malloc_used_bytes is None:
        for line, claimed in _allocated(figures).items():
            if line != TRANSIENT_HEAP and line not in unknown:
                take(line, claimed)
        rest = {
            *unknown,
            NATIVE,
            FREE,
            UNEXPLAINED,
            *([TRANSIENT_HEAP] if figures.transient_heap_bytes else []),
        }
        take(AND.join(sorted(rest, key=ORDER.index)), left)
    else:
        for line, claimed in _resident(figures, room=left).items():
            take(AND.join([RUBY_CONTENTS, NATIVE]) if line == NATIVE and not has_dump else line, claimed)
        take(UNEXPLAINED, left)
    return dict(sorted(lines.items(), key=lambda entry: ORDER.index(entry[0].partition(AND)[0])))


def native_allocated(figures: MemoryFigures) -> int | None:
    """What malloc has handed out and nothing else accounts for, resident or not.

    It can be negative, since some extensions report more than they hold. Its changes are still right.
    """
    if figures.malloc_used_bytes is None or figures.content_bytes is None:
        return None
    return figures.malloc_used_bytes - sum(_allocated(figures).values())


def _allocated(figures: MemoryFigures) -> Ledger:
    """The known parts of what malloc has handed out."""
    parts = {JIT: figures.jit_data_bytes or 0}
    if figures.content_bytes is not None:
        parts[RUBY_OBJECTS] = figures.content_bytes
        parts[OVERHEAD] = (figures.tracer_table_bytes or 0) + (figures.tracer_record_bytes or 0)
    if figures.transient_heap_bytes:
        parts[TRANSIENT_HEAP] = figures.transient_heap_bytes
    return parts


def _resident(figures: MemoryFigures, room: int) -> Ledger:
    """Memory that was never written to is not resident. Take it off the parts that are likeliest to have some."""
    parts, free = _allocated(figures), figures.malloc_free_bytes or 0
    parts[NATIVE] = max((figures.malloc_used_bytes or 0) - sum(parts.values()) - _PROBE_BYTES, 0)
    left_by_tracer = min(figures.tracer_freed_bytes or 0, free)
    parts[FREE] = free - left_by_tracer
    if left_by_tracer:
        parts[OVERHEAD] = parts.get(OVERHEAD, 0) + left_by_tracer
    reserved = {OVERHEAD: (figures.tracer_table_bytes or 0) * _UNTOUCHED_SHARE}
    if figures.transient_resident_bytes is None:
        reserved[TRANSIENT_HEAP] = figures.transient_heap_bytes or 0
    else:
        parts[TRANSIENT_HEAP] = figures.transient_resident_bytes
    # glibc's free memory is measured, but jemalloc gives only an upper bound.
    overstated = {FREE: parts[FREE]} if figures.allocator == "jemalloc" else {}
    spare = {RUBY_OBJECTS: (figures.content_bytes or 0) * _UNTOUCHED_SHARE}
    for untouched in (reserved, {**overstated, **spare}, {NATIVE: parts[NATIVE]}):
        if (excess := sum(parts.values()) - room) > 0 and (most := sum(untouched.values())):
            for line in untouched.keys() & parts.keys():
                parts[line] -= round(untouched[line] * min(excess / most, 1))
    return parts
