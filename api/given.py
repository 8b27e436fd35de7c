"""What the files, folders and archives that a user gives stand for."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from heapgraph.api.leaks import LeakReport
from heapgraph.api.store import Store
from heapgraph.api.stored import DumpReference, StoredDump
from heapgraph.common.errors import UsageError
from heapgraph.common.recordings import Recorded
from heapgraph.common.timeline import Timeline


@dataclass
class Given:
    dumps: list[DumpReference] = field(default_factory=list)
    at_peaks: list[DumpReference] = field(default_factory=list)
    undumped: list[Timeline] = field(default_factory=list)  # of processes that gave no dump
    recorded: LeakReport | None = None  # for a recording; `dumps` are then those of its worst process


def expand(
    store: Store,
    references: Sequence[DumpReference],
    *,
    for_verdict: bool = False,
    all_fixes: bool = False,
    via: str | None = None,
) -> Given:
    """A folder or an archive stands for the dumps in it, unless a loaded dump has its name.

    Only a verdict has use for dumps at peaks, and for processes that gave none.
    """
    from heapgraph.loader.archives import is_folder_or_archive, unpacked
    from heapgraph.loader.recordings import recorded_in

    given, recorded = Given(), list[Recorded]()
    with ExitStack() as opened:
        if via and not references:
            raise UsageError(
                "--via needs a pid or the folder of a recording.", "Give it as the far side knows it."
            )
        for reference in references:
            text = "" if isinstance(reference, StoredDump) else os.fspath(reference)
            if via:
                recorded += _far_recording(store, via, text, opened)
            elif not is_folder_or_archive(text) or (os.path.isdir(text) and store.dumps(text)):  # noqa: PTH112
                given.dumps.append(reference)
            else:
                folder = opened.enter_context(unpacked(Path(text), store.progress))
                if found := recorded_in(Path(text), folder, store.progress):
                    recorded += found
                else:
                    _add_folder(store, text, folder, given, for_verdict)
        if recorded and given != Given():
            raise UsageError(
                "A recording is judged by itself.", "Give it without the other dumps and folders."
            )
        return _of_recording(store, recorded, all_fixes) if recorded else given


def _far_recording(store: Store, via: str, folder: str, opened: ExitStack) -> list[Recorded]:
    from heapgraph.capture.remote_recording import recorded_via
    from heapgraph.loader.store.table_cache import TableCache

    workspace = opened.enter_context(TableCache().workspace())
    return opened.enter_context(recorded_via(via, folder, workspace, store.progress))


def _of_recording(store: Store, recorded: Sequence[Recorded], all_fixes: bool) -> Given:
    from heapgraph.api.recordings import explain

    report, dumps = explain(store, _distinct(recorded), all_fixes)
    worst: list[DumpReference] = [dump for dump in dumps if dump.label in report.leading_dumps]
    undumped = [] if worst else [each.timeline for each in recorded]
    return Given(worst, [dump for dump in dumps if dump not in worst], undumped, report)


def _distinct(recorded: Sequence[Recorded]) -> list[Recorded]:
    """Of several copies of a process, as in the archives of two days, the latest counts."""
    ordered = sorted(recorded, key=lambda each: each.timeline.last_time)
    return list(
        {
            (each.timeline.pid, each.timeline.origin, each.timeline.first_time): each for each in ordered
        }.values()
    )


def _add_folder(store: Store, text: str, folder: Path, given: Given, for_verdict: bool) -> None:
    from heapgraph.loader.archives import listed, no_dump_in
    from heapgraph.loader.timelines import read_timelines

    contents = listed(Path(text), folder, store.progress)
    given.dumps += [StoredDump.load(store, file, member=shown) for shown, file in contents.dumps.items()]
    bare = [
        path
        for path in contents.timelines
        if for_verdict and not any(path.parent in file.parents for file in contents.dumps.values())
    ]
    timelines = [each for path in bare for each in [*read_timelines(path, store.progress)][-1:]]
    if for_verdict:
        given.at_peaks += [
            StoredDump.load(store, file, member=shown) for shown, file in contents.peak_dumps.items()
        ]
        given.undumped += [each.redacted() if store.guard.choice else each for each in timelines]
    if not contents.dumps and not timelines:
        raise no_dump_in(text)
