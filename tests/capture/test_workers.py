"""Masters and workers are told apart by their titles, so these processes take the titles that the real ones do."""

import psutil
import pytest

from heapgraph.api.live import family
from heapgraph.capture import processes
from heapgraph.capture.targets import ProcessInfo, has_agent
from heapgraph.capture.workers import family_among
from support.commands import Cli
from support.live import ruby_process, until

cli = Cli()  # the fixture would start a Neo4j

SUPERVISOR = "solid-queue-fork-supervisor(1.3.0): supervising 3, 4"
WORKER = "solid-queue-worker(1.3.0): waiting for jobs in *"
DISPATCHER = "solid-queue-dispatcher(1.3.0): dispatching every 1 seconds"
SCHEDULER = "solid-queue-scheduler(1.3.0): scheduling worker_cleanup"
PUMA = "puma 6.4.2 (tcp://0.0.0.0:3000) [app]"


def forking(title, children):
    return f"""
      reader, $writer = IO.pipe
      {children!r}.each {{ |title| fork {{ $0 = title; $writer.close; reader.read; exit! }} }}
      $0 = {title!r}
    """


def children_of(target, titles):
    def titled():
        return {
            each.pid: processes.title(each)
            for each in psutil.Process(target.pid).children()
            if has_agent(each)
        }

    until(lambda: sorted(titled().values()) == sorted(titles))
    return titled()


@pytest.mark.parametrize("via", [[], ["--via", "env"]])
def test_only_the_workers_of_solid_queue_are_dumped(via, tmp_path):
    titles = [DISPATCHER, WORKER, WORKER, SCHEDULER]
    with ruby_process(forking(SUPERVISOR, titles)) as target:
        workers = [pid for pid, title in children_of(target, titles).items() if title == WORKER]
        rows = cli.json("capture", target.pid, "-o", tmp_path, *via)
    assert [row["pid"] for row in rows] == sorted(workers)


@pytest.mark.parametrize("via", [None, "env"])
def test_an_unknown_master_is_not_dumped_in_silence(via, tmp_path):
    with ruby_process(forking("boss", ["hand"])) as target:
        [child] = children_of(target, ["hand"])
        said = cli("capture", target.pid, "-o", tmp_path, *(["--via", via] if via else [])).stderr
        assert family(target.pid, via=via).serving == [target.pid, child]
    assert f"child processes that are not dumped: {child}." in " ".join(said.split())


@pytest.mark.parametrize(
    ("tree", "workers", "serving"),
    [
        ([(0, "solid-queue-supervisor(1.1.0): supervising 2"), (1, WORKER), (2, WORKER)], [2], [2]),
        ([(0, PUMA), (1, SUPERVISOR), (2, DISPATCHER), (2, WORKER)], [], [1, 4]),
        ([(0, PUMA), (1, "puma: cluster worker 0: 1"), (1, SUPERVISOR), (3, WORKER)], [2, 4], [2, 4]),
        ([(0, "foreman: main"), (1, PUMA), (1, SUPERVISOR), (3, WORKER), (3, SCHEDULER)], [], [1, 2, 4]),
        ([(0, "foreman: main"), (1, PUMA), (2, "puma: cluster worker 0: 2"), (1, "sidekiq 7")], [3], [3, 4]),
        ([(0, "puma: cluster worker 0: 9"), (1, "puma: cluster worker 1: 9")], [], [1]),
        ([(0, "sidekiq 7"), (0, WORKER)], [], [1]),
    ],
)
def test_who_serves_in_a_tree_of_processes(tree, workers, serving):
    listed = [ProcessInfo(pid, parent, ["agent"], 0, title) for pid, (parent, title) in enumerate(tree, 1)]
    found = family_among(listed, 1)
    assert (found.workers, found.serving) == (workers, serving)
