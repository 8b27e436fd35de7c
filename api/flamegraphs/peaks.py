"""The stacks that were running while RSS rose."""

from collections.abc import Iterable

from heapgraph.api.flamegraphs.frames import Flamegraph, Frame
from heapgraph.diagnosis.peak_report import Peak

NO_NAME = "(no request or job)"


def of_stacks(dump: str, stacks: Iterable[tuple[str | None, int, list[str]]]) -> Flamegraph:
    """Each is a request or job, its bytes and its frames, innermost first."""
    frames = [Frame([name or NO_NAME, *called[::-1]], 0, size) for name, size, called in stacks if size > 0]
    frames.sort(key=lambda frame: (-frame.bytes, frame.stack))
    return Flamegraph(dump, "peak", "bytes", sum(frame.bytes for frame in frames), frames)


def peak_flamegraph(peak: Peak) -> Flamegraph:
    return of_stacks(
        peak.dump or "the peak", ((peak.name, stack.bytes, stack.frames) for stack in peak.stacks)
    )
