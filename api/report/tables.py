"""The report's tables. Given a `first` dump, rows have `growth_objects` and `growth_bytes` since then."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from operator import itemgetter

from heapgraph.api.report.sites import remove_turnover
from heapgraph.api.stored import StoredDump, query_series
from heapgraph.common.notation import TRACER
from heapgraph.common.origins import gem_of
from heapgraph.common.rows import Row

_EVERY_ROW = 10_000_000
_MAX_LARGEST = 150
_MAX_CHANGED = 50


def classes(first: StoredDump | None, last: StoredDump) -> list[Row]:
    return _notable(_compared("top-classes", "class", first, last))


def gem_costs(first: StoredDump | None, last: StoredDump) -> list[Row]:
    if not last.info.has_gems:
        return []
    return _notable(_compared("gem-costs", "gem", first if first and first.info.has_gems else None, last))


def followed(dumps: list[StoredDump]) -> list[Row]:
    """The first and the last reading of each suspect's holders. Only the rows of a process's last dump are whole."""
    return [
        {"dump": dump.label, "fingerprint": row["fingerprint"], "is_whole": row["is_whole"]}
        | {"sizes": [row["sizes"][0], row["sizes"][-1]], "seconds": row["seconds"][-1] - row["seconds"][0]}
        for dump in dumps
        for row in dump.query("followed-sizes")
        if row["sizes"][1:]
    ]


def sites_and_gems(first: StoredDump | None, last: StoredDump) -> tuple[list[Row], list[Row]]:
    sites, gems = _sites(first, last), _compared("top-gems", "gem", first, last)
    if first and remove_turnover(sites, first, last):
        by_gem = defaultdict(list)
        for site in sites:
            by_gem[gem_of(site["site"])].append(site)
        for gem in gems:
            gem["estimate"] = True
            for name in ("growth_objects", "growth_bytes"):
                gem[name] = sum(site[name] or 0 for site in by_gem[gem["gem"]])
    return _notable(sites), _notable(gems)


def _sites(first: StoredDump | None, last: StoredDump) -> list[Row]:
    """All sites. Growth is an `estimate` if one dump folds the site, and None for a sum of small sites."""
    rows = last.query("allocated-stacks")
    if first:
        identity: Callable[[Row], Hashable] = itemgetter("site", "method", "class")
        changed = {identity(row): row for row in query_series("site-growth", first, last, limit=_EVERY_ROW)}
        listed = set(map(identity, rows))
        rows += [
            {**{name: row[name] for name in ("site", "method", "class")}, "objects": 0, "bytes": 0}
            for site, row in changed.items()
            if site not in listed and row["growth_bytes"] < 0
        ]
        for row in rows:
            unchanged = None if row["site"].endswith(" (small sites)") else 0
            change = changed.get(identity(row), {})
            row.update({name: change.get(name, unchanged) for name in ("growth_objects", "growth_bytes")})
            row["estimate"] = bool(change.get("estimate"))
    return rows


def generations(first: StoredDump | None, last: StoredDump) -> list[Row]:
    """`new_objects` came after the first dump. The generation in which that was taken has both kinds."""
    rows = sorted(last.query("top-generations", limit=_EVERY_ROW), key=itemgetter("generation"))
    earlier = first.query("top-generations", limit=_EVERY_ROW) if first else rows
    before = {row["generation"]: row["objects"] for row in earlier}
    return [{**row, "new_objects": max(row["objects"] - before.get(row["generation"], 0), 0)} for row in rows]


def _compared(query: str, key: str, first: StoredDump | None, last: StoredDump) -> list[Row]:
    rows = {row[key]: row for row in last.query(query, limit=_EVERY_ROW)}
    if first:
        earlier = {row[key]: row for row in first.query(query, limit=_EVERY_ROW)}
        # What has vanished is what someone who checks a fix looks for.
        rows |= {
            name: dict.fromkeys(row, 0) | {key: name} for name, row in earlier.items() if name not in rows
        }
        for name, row in rows.items():
            for figure in ("objects", "bytes"):
                row[f"growth_{figure}"] = row[figure] - earlier.get(name, {}).get(figure, 0)
    # The allocation tracer's object is not the application's.
    return [row for name, row in rows.items() if name != TRACER]


def _notable(largest_first: list[Row]) -> list[Row]:
    """The largest rows and those that changed most, in the order of their growth."""

    def growth(row: Row) -> int:
        return row.get("growth_bytes") or 0

    changed = sorted(filter(growth, largest_first[_MAX_LARGEST:]), key=lambda row: -abs(growth(row)))
    return sorted(largest_first[:_MAX_LARGEST] + changed[:_MAX_CHANGED], key=growth, reverse=True)
