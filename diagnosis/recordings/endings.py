"""Whether a process that left no last word was killed, or still runs."""

from collections.abc import Sequence
from typing import Literal

from heapgraph.common.recordings import Recorded
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.parameters import Parameters

# `unsure`: it may have been running when the recording was copied.
Fate = Literal["running", "exited", "killed", "unsure"]


def fates(processes: Sequence[Recorded], parameters: Parameters) -> list[Fate]:
    latest = max(each.timeline.last_time for each in processes)
    last_starts: dict[tuple[str, bool], float] = {}
    for timeline in (each.timeline for each in processes):
        last_starts[timeline.role] = max(last_starts.get(timeline.role, 0), timeline.first_time)
    return [_fate(each, latest, last_starts[each.timeline.role], parameters) for each in processes]


def is_short_of_memory(timeline: Timeline, parameters: Parameters) -> bool | None:
    """When it was last seen. None if it had no limit but the machine's."""
    limit = timeline.limit
    return limit.used_bytes >= parameters.near_limit_share * limit.bytes if limit else None


def is_rising(timeline: Timeline) -> bool:
    return any(not rise.is_over for rise in timeline.rises.values())


def _fate(process: Recorded, latest: float, last_start: float, parameters: Parameters) -> Fate:
    timeline = process.timeline
    if timeline.ending == "exited":
        return "exited"
    if process.is_alive:
        return "running"
    is_gone = process.is_alive is False
    if is_gone and process.is_original:
        return "killed"
    pace, last = timeline.origin.pace if timeline.origin else 0, timeline.last_time
    missed, silent = (
        parameters.missed_paces * pace,
        max(parameters.silent_paces * pace, parameters.skew_seconds),
    )
    if process.is_original:
        return (
            "killed" if process.seen_at - last > (missed if process.is_same_boot else silent) else "running"
        )
    # Copying takes time, so only a long silence, or a successor, shows that others went on without it.
    is_outlived = latest - last > (silent if last_start > last else parameters.copying_factor * silent)
    limit = timeline.limit
    was_dying = is_rising(timeline) or bool(
        limit and limit.used_bytes >= parameters.at_limit_share * limit.bytes
    )
    # Any two of these. Alone, each also holds for a process that lived on when the copy had been made.
    if is_outlived or sum((is_gone, was_dying, process.seen_at - last > missed)) > 1:
        return "killed"
    return "unsure" if is_gone or was_dying or process.seen_at - last > silent else "running"
