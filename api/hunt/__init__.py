"""From a running process to the line to change."""

import os
from contextlib import ExitStack, closing, nullcontext
from pathlib import Path

from heapgraph.api.graph import Graph
from heapgraph.api.housekeeping import Housekeeping
from heapgraph.api.hunt.first_look import FirstLook
from heapgraph.api.hunt.loop import Hunt
from heapgraph.api.hunt.targets import Targets
from heapgraph.api.leaks import LeakReport, report_on
from heapgraph.capture.program import Program
from heapgraph.capture.series import default_folder
from heapgraph.capture.targets import check_attach_is_local
from heapgraph.common.clock import Clock
from heapgraph.common.errors import UsageError

DEFAULT_SECONDS = 600.0
DEFAULT_INTERVAL = 10.0
_MIN_INTERVALS = 10  # a warm-up, two between the first dumps, some of tracking, and time to load and judge


def hunt(
    graph: Graph,
    target: int | Program,
    *,
    seconds: float | None = None,
    every: float | None = None,
    to: str | os.PathLike[str] | None = None,
    via: str | None = None,
    stop_at_leak: bool = True,
    tidying: ExitStack | None = None,
    load_agent: bool = False,
) -> LeakReport:
    """Hunt in a process, a master's workers or a program, for at most about `seconds` (600).

    `every` is the time between the first three dumps. They go into the folder `to`, on which `Graph.leaks`
    gives the same report. `via` and `load_agent` are as for `attach`. The dumps that the report does not need
    are removed before it is returned or, given `tidying`, when that is closed.
    Without `stop_at_leak` it takes all its time, so that a known leak does not hide a slower one.
    KeyboardInterrupt ends the hunt early, and the report then has what is known so far.
    """
    seconds = DEFAULT_SECONDS if seconds is None else seconds
    every = min(DEFAULT_INTERVAL, seconds / _MIN_INTERVALS) if every is None else every
    if not 0 < 3 * every <= seconds:
        raise UsageError(
            f"A warm-up and three dumps {every:g} s apart do not fit in {seconds:g} s.",
            "Pass a longer --for, or a shorter --every that is more than 0.",
        )
    check_attach_is_local(load_agent, via)
    folder = Path(to) if to else default_folder(target.pid if isinstance(target, Program) else target)
    clock, housekeeping = Clock(), Housekeeping(graph)
    giving_way = nullcontext if via else graph._store.giving_way
    with (
        giving_way(),
        closing(FirstLook(graph.progress, graph._store.memory)) as first_look,
        closing(Targets(graph, target, via, folder, clock, load_agent)) as targets,
    ):
        loop = Hunt(targets, seconds, every, graph.progress, clock, stop_at_leak)
        try:
            targets.gather()
            graph.start()  # meanwhile the process warms up
            if long_lived := targets.largest_long_lived():
                first_look.take(long_lived.process, folder)
            loop.run(before_loading=first_look.close)
            targets.each(lambda each: each.fetch_stacks())
        except KeyboardInterrupt:
            graph.progress.note("Interrupted. Weighing what there is; a second Ctrl-C gives up.")
            targets.notice("interrupted", "The hunt was interrupted, so this is only what was known by then.")
    with giving_way():
        report = report_on([each.examined() for each in targets.all])
    taken = [file for each in targets.all for file in (*each.recorder.files, *each.recorder.peak_files)]
    kept = [Path(file) for each in report.processes for file in (*each.files, *each.peak_files)]
    kept += [file for each in targets.all for file in each.unloaded]
    with ExitStack() as at_once:
        (tidying or at_once).callback(housekeeping.tidy, taken, kept)
    return report
