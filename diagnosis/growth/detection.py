"""Finds the owner paths at which growth begins. What new objects merely bring with them is left out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from heapgraph.common.notation import ARROW
from heapgraph.common.origins import is_agents
from heapgraph.diagnosis.growth.holders import GrowingHolders, counts_of, gaining_holders, identity_of
from heapgraph.diagnosis.growth.observations import Observations, PathHistory, differences, gain
from heapgraph.diagnosis.growth.pools import with_pools_merged
from heapgraph.diagnosis.parameters import DEFAULTS, is_most
from heapgraph.diagnosis.report import Holder

CALL_CACHE = "(call cache)"
VM_TABLES = ("VM table", "C global", "machine stack")
_MIN_OBJECT_BYTES = 40


@dataclass
class Growth:
    entry: PathHistory
    grows_by: Literal["number", "size"]
    amounts: list[int]  # objects, or bytes if it grows in size
    used_bytes: list[int]
    gainers: GrowingHolders
    holders: list[Holder]  # those of `gainers` or stand-ins for them, then the other holders of the objects
    contents: list[PathHistory] = field(default_factory=list)  # the entry and what multiplies under it
    holder_keys: set[str] = field(default_factory=set)  # the holders' own owner paths
    other_gains: dict[str, int] = field(default_factory=dict)  # of the holders that own nothing
    is_one_object: bool = False  # one large object that grows, or is replaced by a larger copy
    needs_survivors: bool = False  # it outpaces its owners, but so it would if the new ones were only larger

    @property
    def name(self) -> str:
        return f"{self.entry.key} by {self.grows_by}"

    @property
    def identities(self) -> set[str]:
        return set(map(identity_of, self.holders))

    @property
    def is_call_caches_on_a_class(self) -> bool:
        """As a repeated `eval` leaves them. The VM's own table of call caches has no address."""
        return self.entry.class_name == CALL_CACHE and any(holder.address for holder in self.holders)

    def in_objects(self, amount: int) -> float:
        """Growth in place counts as the smallest objects that would take as much room."""
        return amount / (1 if self.grows_by == "number" else _MIN_OBJECT_BYTES)


def find_growth(seen: Observations) -> list[Growth]:
    seen = with_pools_merged(seen)
    paths = [path for path in seen.paths if not is_agents(path.path)]  # the agent's code warms up too
    by_number = [growth for path in paths if (growth := growth_in_count(seen, path))]
    elements: Counter[str] = Counter()
    for growth in by_number:
        elements.update(growth.gainers.gains | growth.other_gains)
    container_keys = {key for growth in by_number for key in (growth.entry.owner_key, *growth.holder_keys)}
    by_size = [
        growth
        for path in paths
        if (growth := growth_in_size(seen, path, elements))
        and (growth.gainers.known or path.key not in container_keys)
    ]
    return by_number + by_size


def growth_in_count(seen: Observations, path: PathHistory) -> Growth | None:
    """If the path's objects multiply, and not only because their owners do."""
    holdings, recent, last = seen.holdings_of(path.key, "owner"), seen.recent, len(seen.dumps) - 1
    gainers = gaining_holders(holdings, recent, last)
    amounts, used_bytes = path.counts, _at_least_own(path)
    if gainers.lead and gainers.are_lasting:
        # A like holder on the same path may be filling up or draining, and must not bend this one's trend.
        own = counts_of(holdings, {gainers.lead}, len(seen.dumps))
        if all(own) and not _are_parallel(own, amounts, gainers.gained - gainers.gains[gainers.lead]):
            amounts = own
            # Without a like holder, the path's other objects lie inside these, as classes inside a class do.
            if any(each.addresses != [gainers.lead] for each in holdings):
                used_bytes = [count * path.used_bytes[-1] // path.counts[-1] for count in own]
    since = recent if gain(amounts, recent) > 0 else 0
    begins_here = (
        gain(path.owner_counts, since) <= 0
        or gainers.are_lasting
        or is_most(gain(path.widest, since), gain(amounts, since))
        or not last
    )
    if gain(amounts, since) <= 0 or not (begins_here or _outpaces_owners(path, since)):
        return None
    growth = Growth(path, "number", amounts, used_bytes, gainers, list(gainers.holders))
    growth.needs_survivors = not begins_here
    growth.holders = growth.holders or _stand_ins(
        path.owner_addresses, path.owner_path or path.path, "many objects"
    )
    growth.contents, growth.holder_keys = _contents(seen, path), set(gainers.own_keys.values())
    _add_other_holders(seen, growth)
    return growth


def growth_in_size(seen: Observations, path: PathHistory, elements: Mapping[str, int]) -> Growth | None:
    """If the path's objects get larger. `elements` are how many new objects each holder has gained."""
    holdings, recent, last = seen.holdings_of(path.key, "itself"), seen.recent, len(seen.dumps) - 1
    gainers = gaining_holders(holdings, recent, last)
    # A container also grows in size while its elements multiply.
    containers = {each for each, added in gainers.lengthened.items() if is_most(elements.get(each, 0), added)}
    gainers.known -= containers
    if gainers.known and (gainers.are_lasting or gainers.lead):
        identities, amounts = gainers.known, counts_of(holdings, gainers.known, len(seen.dumps))
    elif not last or (not containers and gain(path.counts, recent) == 0 and gain(path.own_bytes, recent) > 0):
        identities, amounts = set(gainers.gains), path.own_bytes
    else:
        return None
    holders = [holder for holder in gainers.holders if holder.address in identities]
    is_one_object = len(holders) == 1 and (
        bool(gainers.known)
        or (gainers.gone <= 1 and is_most(gainers.gained - gainers.lost, gain(amounts, recent)))
    )
    holders = holders or _stand_ins(path.addresses, path.path, "grows in place")
    return Growth(path, "size", amounts, amounts, gainers, holders, [path], is_one_object=is_one_object)


def _outpaces_owners(path: PathHistory, since: int) -> bool:
    """Whether most of the gain is left if each new owner brought as many objects as the earlier ones had."""
    if not path.owner_counts[since]:
        return False
    brought = gain(path.owner_counts, since) * path.counts[since] / path.owner_counts[since]
    return is_most(gain(path.counts, since) - brought, gain(path.counts, since))


def _are_parallel(own: list[int], whole: list[int], gained_by_others: int) -> bool:
    """Whether the path rises as its lead holder does, give or take its other gainers and a stray object."""
    return all(
        abs(a - b) <= gained_by_others + 1 for a, b in zip(differences(own), differences(whole), strict=True)
    )


def _at_least_own(path: PathHistory) -> list[int]:
    """What the objects own may pass to another path, and that is no fall in their own growth."""
    return path.used_bytes if gain(path.used_bytes) >= gain(path.own_bytes) else path.own_bytes


def _contents(seen: Observations, entry: PathHistory) -> list[PathHistory]:
    contents = [entry]
    for path in contents:
        contents += [child for child in seen.children(path) if child.new_objects > 0]
    return contents


def _add_other_holders(seen: Observations, growth: Growth) -> None:
    """Add the holders that gain the same objects without owning them, since all must let go."""
    inside = {path.key for path in growth.contents}
    for path in growth.contents:
        others = gaining_holders(seen.holdings_of(path.key, "also"), seen.recent, len(seen.dumps) - 1)
        # Many new holders are only parts of the leaked objects.
        lasting = [
            each for each in others.holders if identity_of(each) in others.known or len(others.holders) == 1
        ]
        outside = [
            each
            for each in lasting
            if others.own_keys[each.path] not in inside and each.kind not in VM_TABLES
        ]
        outside = _substantial(outside, others)
        gained = sum(others.gains[identity_of(holder)] for holder in outside)
        if is_most(gained, min(gain(path.counts, seen.recent), gain(growth.amounts, seen.recent))):
            known = growth.identities
            growth.holders += [holder for holder in outside if identity_of(holder) not in known]
            growth.holder_keys |= {others.own_keys[holder.path] for holder in outside}
            growth.other_gains |= {identity: others.gains[identity] for identity in map(identity_of, outside)}


def _substantial(holders: list[Holder], gainers: GrowingHolders) -> list[Holder]:
    """Without garbage, and without holders that have only a few of the objects, as a request in flight has."""
    by_path: Counter[str] = Counter()
    for holder in holders:
        if not holder.path.startswith("(unreachable)"):
            by_path[holder.path] += gainers.gains[identity_of(holder)]
    least = DEFAULTS.minor_share * max(by_path.values(), default=0)
    return [holder for holder in holders if holder.path in by_path and by_path[holder.path] >= least]


def _stand_ins(addresses: list[str], path: str, kind: str) -> list[Holder]:
    """Where no single holder stands out, a few of the many stand for all."""
    class_name = path.rpartition(ARROW)[2]
    return [Holder(address, kind, path, class_name, None, None, None, False) for address in addresses] or [
        Holder(None, "VM table", path, "", None, None, None, False)
    ]
