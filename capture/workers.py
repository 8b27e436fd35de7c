"""A server's master serves nothing, so its workers are the ones to look at."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from heapgraph.capture import processes, targets
from heapgraph.capture.targets import ProcessInfo

# "puma: cluster worker 0: 4242", "unicorn worker[0]", "pitchfork (gen:0) worker[0]"
_WEB_WORKER = re.compile(r"\bcluster worker \d|\bworker\[\d")
# "solid-queue-worker(1.1.0): waiting for jobs in *", "solid-queue-fork-supervisor(1.3.0): supervising 7, 8"
_JOB_WORKER = re.compile(r"solid-queue-worker\(")
_JOB_SUPERVISOR = re.compile(r"solid-queue-(\w+-)?supervisor\(")
_JOB_HELPER = re.compile(r"solid-queue-(dispatcher|scheduler)\(")


@dataclass(frozen=True)
class Family:
    """What runs below a process, by pid. Solid Queue's dispatchers and schedulers run no job, and are left out."""

    pid: int
    workers: list[int]  # if there are any, the process is their master
    others: list[int]  # can be captured too, and may be the workers of a server that heapgraph does not know

    @property
    def serving(self) -> list[int]:
        """Every process that may be doing the work. Only their traffic tells which do."""
        return [*(self.workers or [self.pid]), *self.others]


def family_of(process: psutil.Process, attachable: bool = False) -> Family:
    """With `attachable`, Rubies that have loaded nothing count among the others."""
    if attachable and not processes.is_cruby(process.pid):
        return Family(process.pid, [], [])  # or the pid of a shell or of init would mean every Ruby below it
    titles, parents, capturable = {}, {}, set()
    with suppress(psutil.Error):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                parents[each.pid], titles[each.pid] = each.ppid(), processes.title(each)
                if each != process and set(targets.ways_into(each, attachable)) - {"jcmd"}:
                    capturable.add(each.pid)
    return _family(process.pid, titles, parents, capturable)


def family_among(listed: Sequence[ProcessInfo], pid: int) -> Family:
    """The same, from a list of the processes that can be captured."""
    titles = {each.pid: each.command for each in listed}
    return _family(pid, titles, {each.pid: each.parent for each in listed}, set(titles))


def _family(pid: int, titles: Mapping[int, str], parents: Mapping[int, int], capturable: set[int]) -> Family:
    # With puma's fork_worker, in Pitchfork and under a wrapper, workers are not the process's own children.
    below = {each: title for each, title in sorted(titles.items()) if _descends(each, pid, parents)}
    # A worker's own fork has its parent's title.
    originals = {each: title for each, title in below.items() if title != titles.get(parents[each])}
    web = [each for each, title in originals.items() if _WEB_WORKER.search(title)]
    jobs = [each for each, title in originals.items() if _JOB_WORKER.match(title)]
    title = titles.get(pid, "")
    if _WEB_WORKER.search(title) or _JOB_WORKER.match(title):
        return Family(pid, [], [])
    # A puma without workers serves requests itself, also when its plugin runs Solid Queue below it.
    if web or (jobs and _JOB_SUPERVISOR.match(title)):
        return Family(pid, sorted(web + jobs), _others(below, capturable, parents, web + jobs))
    return Family(pid, [], sorted(jobs + _others(below, capturable, parents, jobs)))


def _others(
    below: Mapping[int, str], capturable: set[int], parents: Mapping[int, int], workers: list[int]
) -> list[int]:
    """Leaves out the workers, the masters above them and the processes that they start."""
    return [
        pid
        for pid, title in below.items()
        if pid in capturable
        and pid not in workers
        and not _JOB_HELPER.match(title)
        and not any(
            _descends(worker, pid, parents) and _is_master(title, below[worker]) for worker in workers
        )
        and not any(_descends(pid, worker, parents) for worker in workers)
    ]


def _is_master(title: str, worker_title: str) -> bool:
    return bool(_WEB_WORKER.search(worker_title) or _JOB_SUPERVISOR.match(title))


def _descends(pid: int, ancestor: int, parents: Mapping[int, int]) -> bool:
    seen = set()  # the list is not read at one instant, so a reused pid could make a loop
    while pid in parents and pid not in seen:
        seen.add(pid)
        if (pid := parents[pid]) == ancestor:
            return True
    return False
