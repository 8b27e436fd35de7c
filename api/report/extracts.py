"""The parts of each heap that the report's reader can explore."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from heapgraph.api.leaks import LeakReport
from heapgraph.api.stored import StoredDump, query_series
from heapgraph.common.heap_extract import HeapExtract, Start
from heapgraph.diagnosis.report import Suspect

if TYPE_CHECKING:
    from heapgraph.loader.lookups import TableSource

# In objects. Each takes about 130 bytes of the page.
_OF_MAIN_DUMP, _OF_OTHER_DUMPS = 6000, 6000
_MOST_OF_ONE_OTHER, _LEAST_OF_ONE_OTHER = 1500, 200

_Named = dict[str, list[str]]  # addresses, by the name of a `Start`


def heap_extracts(
    leaks: LeakReport, dumps: Sequence[StoredDump], main: str | None, with_values: bool
) -> list[HeapExtract]:
    """Of the dump `main`, of the last dump of each process with suspects, and of the dumps at peaks.

    A dump is left out if this user lacks its tables.
    """
    processes = [each.leaks for each in leaks.processes if not each.is_bystander] or [leaks]
    last = {each.dumps[-1]: each for each in [*processes, leaks] if each.dumps}
    wanted = [main] if main else []
    wanted += [name for name, each in last.items() if each.suspects]
    wanted += [peak.dump for peak in leaks.peaks if peak.dump]
    wanted = list(dict.fromkeys(wanted))[: 1 + _OF_OTHER_DUMPS // _LEAST_OF_ONE_OTHER]
    of_other = min(_OF_OTHER_DUMPS // max(len(wanted) - 1, 1), _MOST_OF_ONE_OTHER)
    by_label = {dump.label: dump for dump in dumps}
    extracts = []
    for dump in (by_label[name] for name in wanted):
        if dump.info.has_roots and (source := dump.table_source):
            holders, named = _of_verdict(last[dump.label], dump, source) if dump.label in last else ([], {})
            named = _of_peaks(leaks, dump, source) | named
            budget = _OF_MAIN_DUMP if dump.label == main else of_other
            extracts.append(_extract(dump, source, holders, named, budget, with_values))
    return extracts


def _extract(
    dump: StoredDump,
    source: "TableSource",
    holders: list[list[str]],
    named: _Named,
    budget: int,
    with_values: bool,
) -> HeapExtract:
    from heapgraph.loader.lookups.extract import extract

    # Every suspect gets its first holder before any gets its second.
    addresses = [each for each in chain(*zip_longest(*holders, *named.values())) if each]
    graph = source.objects
    rows = graph.rows_at(addresses)
    row_at = dict(zip(map(hex, graph.tables.address[rows].tolist()), rows.tolist(), strict=True))
    starts = [row_at[each] for each in dict.fromkeys(addresses) if each in row_at]
    objects, position = extract(graph, starts, budget, with_values)
    found = [
        Start(name, [position[row] for row in map(row_at.get, listed) if row in position])
        for name, listed in named.items()
    ]
    return HeapExtract(dump.label, dump.argument, dump.info.time, objects, found)


def _of_verdict(leaks: LeakReport, dump: StoredDump, source: "TableSource") -> tuple[list[list[str]], _Named]:
    """Each suspect's holders. Then samples of its objects, and the holders of what is large or set aside."""
    paths = [path for path in source.nodes("OwnerPath") if path["key"]]
    samples = {path["key"]: path["addresses"] for path in paths}
    named = {each.fingerprint: samples.get(each.fingerprint, []) for each in leaks.suspects}
    texts = [each.path for each in leaks.large_but_steady] + [each.path for each in leaks.set_aside]
    keys = {path["text"]: path["key"] for path in paths if path["text"] in texts}
    holdings = query_series("path-holders", dump, keys=list(keys.values())) if keys else []
    for text in filter(keys.__contains__, texts):
        own = (each["addresses"] for each in holdings if each["key"] == keys[text] and each["role"] != "also")
        named[text] = next(filter(None, own), samples[keys[text]])[:1]
    return [list(_holder_addresses(each)) for each in leaks.suspects], named


def _holder_addresses(suspect: Suspect) -> Iterator[str]:
    """One of each path first."""
    by_path: _Named = {}
    for holder in suspect.holders:
        by_path.setdefault(holder.path, []).append(holder.address or "")
    return filter(None, chain(*zip_longest(*by_path.values())))


def _of_peaks(leaks: LeakReport, dump: StoredDump, source: "TableSource") -> _Named:
    """A peak's path may start at the thread, without what leads to that."""
    named = {}
    for path in (peak.holder for peak in leaks.peaks if peak.dump == dump.label and peak.holder):
        alike = [each for each in source.nodes("Holder") if each["path"].endswith(path) and each["addresses"]]
        named[path] = max(alike, key=lambda each: each["counts"][0])["addresses"][:1] if alike else []
    return named
