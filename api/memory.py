"""Where a process's resident memory is, from its dumps or from the running process."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.api.flamegraphs import Flamegraph, Frame
from heapgraph.api.series import as_series
from heapgraph.api.stored import StoredDump, query_series
from heapgraph.api.timelines import dump_times
from heapgraph.common.clock import iso_time
from heapgraph.common.errors import CaptureError, DumpError
from heapgraph.common.frames import own_place
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.native_profile import NativeProfile, read_profile
from heapgraph.common.origins import RUBY
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.memory.causes import ProcessMemory, assess
from heapgraph.diagnosis.memory_report import MemoryReport, PinningSite
from heapgraph.diagnosis.report import LeakReport

if TYPE_CHECKING:
    from heapgraph.capture.live import LiveProcess


def memory_of_dumps(given: Sequence[StoredDump]) -> MemoryReport:
    series = as_series(given)
    for warning in series.warnings:
        series.dumps[0].store.progress.warn(warning)
    if process := recorded_memory(series.dumps, Timeline()):
        return assess(process).report
    lacking = next(dump.label for dump in series.dumps if not dump.info.memory.rss_bytes)
    raise DumpError(
        f"The dump {lacking} has no figures of its process's memory: only the agent records them, beside a whole dump.",
        "Take dumps with `heapgraph run` or `heapgraph capture`, or run `heapgraph memory PID`.",
    )


def memory_of_recording(report: LeakReport, undumped: Sequence[Timeline]) -> MemoryReport:
    """Of its worst process that has dumps. Without any, from the first and last ledger of the latest process."""
    for process in report.processes:
        if process.leaks.memory:
            return process.leaks.memory
    for timeline in sorted(undumped, key=lambda each: -each.last_time):
        if ledgers := [each for each in timeline.ledgers if each.figures.rss_bytes]:
            ends = ledgers[:1] + ledgers[1:][-1:]
            return replace(
                memory_ledger(*(each.figures for each in ends)), dumps=[iso_time(each.time) for each in ends]
            )
    raise DumpError(
        "The recording has no figures of memory yet.", "Let the process run for a minute, on Linux."
    )


def process_memory(process: "LiveProcess", *, fork: bool = True) -> MemoryReport:
    """The ledger of a running process, without a dump or a server.

    A short-lived fork reads malloc's figures. Without `fork` the lines that need them may be merged.
    """
    figures = process.memory_figures(fork=fork)
    if not (figures and figures.rss_bytes):
        raise CaptureError(
            f"Process {process.pid} cannot report on its memory through {process.via}.",
            "It needs CRuby, and the agent of this version: see `heapgraph agent`.",
        )
    return memory_ledger(figures)


def memory_ledger(*figures: MemoryFigures) -> MemoryReport:
    """The ledger of samples of one process, oldest first, such as the `memory` of a `Watcher`'s."""
    return assess(ProcessMemory(figures)).report


def native_flamegraph(before: str | os.PathLike[str], after: str | os.PathLike[str]) -> Flamegraph:
    """What each stack of C functions gained between two dump files of `hunt --native`, estimated from samples."""
    if not (profiles := _profiles([before, after])):
        raise DumpError(
            f"{before} or {after} has no native profile beside it.", "Take them with `hunt --native`."
        )
    blocks, sizes = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for sign, profile in zip((-1, 1), profiles, strict=True):
        for each in profile.stacks:
            callers = filter(None, [own_place(each.ruby_frames), each.method])
            stack = (each.gem or (RUBY if each.is_from_ruby else "(no gem)"), *callers, *each.frames)
            blocks[stack] += sign * each.blocks
            sizes[stack] += sign * each.bytes
    frames = [Frame(list(stack), blocks[stack], size) for stack, size in (+sizes).most_common()]
    name, since = f"{Path(after).name}, in native memory", Path(before).name
    return Flamegraph(name, "growth", "bytes", (+sizes).total(), frames, since, shrinkage=(-sizes).total())


def recorded_memory(dumps: Sequence[StoredDump], timeline: Timeline) -> ProcessMemory | None:
    """None unless the agent took all the dumps."""
    figures = [dump.info.memory for dump in dumps]
    if not all(each.rss_bytes for each in figures):
        return None
    last = dumps[-1].info
    return ProcessMemory(
        figures,
        work=[dump.info.allocated_objects or 0 for dump in dumps],
        pinned_by=list(map(PinningSite, last.pinning_sites, last.pinning_objects, last.pinning_bytes)),
        dumps=[dump.label for dump in dumps],
        profiles=_profiles([dump.file or dump.info.source for dump in dumps]),
        times=dump_times(dumps, timeline),
        threads=_threads_with_malloced_stacks(dumps),
    )


def _threads_with_malloced_stacks(dumps: Sequence[StoredDump]) -> list[int]:
    """Before Ruby 3.3 a thread takes next to nothing from malloc, so a new one must not excuse native growth."""
    if (dumps[-1].info.ruby_version or "").startswith(("2.", "3.0.", "3.1.", "3.2.")):
        return []
    [threads] = query_series("class-history", *dumps, classes=["Thread"])
    return list(threads["counts"])


def _profiles(files: Sequence[str | os.PathLike[str]]) -> list[NativeProfile]:
    found = [profile for file in files if (profile := read_profile(Path(file))) is not None]
    return found if len(found) == len(files) else []
