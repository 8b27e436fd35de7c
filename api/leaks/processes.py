"""Sorts dumps by the process that they are of, so that no series is spliced from several."""

from collections.abc import Sequence

from heapgraph.api.stored import StoredDump, tables_of
from heapgraph.queries.checks import is_one_process

_TWO_PAIRS = 4  # with fewer dumps, a second worker looks like turnover


def by_process(dumps: Sequence[StoredDump]) -> list[list[StoredDump]]:
    groups: list[list[StoredDump]] = []
    for dump in dumps:
        own = next((each for each in groups if is_one_process([d.info for d in (*each, dump)])), None)
        if own is None:
            groups.append([dump])
        else:
            own.append(dump)
    return [worker for group in groups for worker in _forks(group)]


def _forks(dumps: list[StoredDump]) -> list[list[StoredDump]]:
    is_comparable = len({dump.info.hash_key for dump in dumps}) == 1 and dumps[0].info.stable_addresses
    if len(dumps) < _TWO_PAIRS or all(dump.info.pid for dump in dumps) or not is_comparable:
        return [dumps]
    from heapgraph.loader.analysis.worker_grouping import workers_among

    tables = tables_of(dumps)
    return [[dumps[at] for at in group] for group in workers_among(tables)] if tables else [dumps]
