"""Follows referrers backwards, a step at a time and within a budget.

It works on groups: the objects that it has met on one owner route. Owners are followed whatever the
budget, so that every group leads up to a class or a root.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from heapgraph.api.stored import StoredDump
from heapgraph.common.notation import ANY_ELEMENT
from heapgraph.common.rows import Row

_MAX_STEPS = 200
_MAX_OBJECTS, _OBJECTS_PER_STEP = 40_000, 10_000  # that are asked about
_MAX_REFERENCES, _REFERENCES_PER_STEP = 300_000, 100_000
_MAX_VISITS = 4  # a group that keeps gaining members is a chain or a tree, and each link takes a step
_GROUPS_PER_NODE = 12  # most are stepped over or merged


@dataclass(frozen=True)
class Link:
    via: str | None
    is_owner: bool
    skipped: int = 0
    is_fallback: bool = False


@dataclass(eq=False)
class Group:
    facts: Row
    is_start: bool
    members: dict[str, int] = field(default_factory=dict)  # what each address retains
    holders: dict["Group", Link] = field(default_factory=dict)
    visits: int = 0
    unlisted: int = 0  # references to it that were not looked at
    is_cut: bool = False  # it may have holders that were not found

    @property
    def is_root(self) -> bool:
        return self.facts["type"] is None

    @property
    def is_module(self) -> bool:
        return self.facts["type"] in ("CLASS", "MODULE")

    @property
    def needs_only_owner(self) -> bool:
        """For a class or a Ractor, follow only the owner: it identifies an anonymous class, and the rest is noise."""
        return not self.is_start and (self.is_module or self.facts["class"] == "Ractor")

    @property
    def is_hidden(self) -> bool:
        return not self.is_start and (self.facts["internal"] or self.facts["type"] in ("ARRAY", "HASH"))

    @cached_property
    def largest(self) -> tuple[int, str]:
        """Once the search is over: the most that a member retains, and its address."""
        return max((retained, address) for address, retained in self.members.items())


class ReferrerSearch:
    def __init__(self, dump: StoredDump, nodes: int) -> None:
        self._dump, self._max_groups = dump, nodes * _GROUPS_PER_NODE
        self._objects_left, self._references_left = _MAX_OBJECTS, _MAX_REFERENCES
        self._group_of: dict[str, Group] = {}
        self._waiting: dict[Group, list[str]] = defaultdict(list)
        self.groups: dict[tuple[bool, object], Group] = {}
        self.weak_references = self.unfollowed_objects = 0

    def run(self, starts: list[Row]) -> None:
        for row in starts:
            self._meet(row, is_start=True)
        self._max_groups += len(starts)
        for _ in range(_MAX_STEPS):
            if self._waiting:
                self._step()
        for group, addresses in self._waiting.items():
            group.is_cut = True
            self.unfollowed_objects += len(addresses)

    def _step(self) -> None:
        asked = self._take_waiting()
        by_route = {group.facts["route"]: group for group in asked}
        unseen: dict[Group, int] = defaultdict(int)
        has_room = len(self.groups) < self._max_groups and self._references_left > 0
        open_ended = [group for group in asked if not group.needs_only_owner]
        searched = {group for group in open_ended if has_room and group.visits <= _MAX_VISITS}

        addresses = [address for members in asked.values() for address in members]
        for row in self._dump.look_up("walk-owners", addresses=addresses, limit=len(addresses)):
            held = by_route[row["held"]]
            for holder in self._meet(row):
                self._link(holder, held, Link(_name(row), True, row["skipped"]))
            held.is_cut |= row["skipped"] > 0
            if not held.needs_only_owner:
                unseen[held] += row["all_references"] - (0 if held in searched else row["owned"])

        addresses = [address for group in asked if group in searched for address in asked[group]]
        most = min(_REFERENCES_PER_STEP, self._references_left)
        for row in (
            self._dump.look_up("walk-referrers", addresses=addresses, references=most) if searched else []
        ):
            held = by_route[row["held"]]
            unseen[held] -= row["references"]
            self._references_left -= row["references"]
            self._add_referrers(row, held)
        for group, count in unseen.items():
            group.unlisted += max(count, 0)
            group.is_cut |= count > 0

    def _take_waiting(self) -> dict[Group, list[str]]:
        """The small groups take what they need, and the large ones share the rest."""
        waiting, self._waiting = self._waiting, defaultdict(list)
        room = min(_OBJECTS_PER_STEP, self._objects_left)
        for index, group in enumerate(sorted(waiting, key=lambda group: len(waiting[group]))):
            share = max(room // (len(waiting) - index), 1)
            if extra := len(waiting[group][share:]):
                waiting[group] = sorted(waiting[group], key=lambda each: (-group.members[each], each))[:share]
                self.unfollowed_objects += extra
                group.is_cut = True
            room -= len(waiting[group])
            self._objects_left -= len(waiting[group])
            group.visits += 1
        return waiting

    def _add_referrers(self, row: Row, held: Group) -> None:
        if row["weak"]:
            known = self.groups.get((False, row["route"]))
            if known and (link := held.holders.get(known)) and link.is_owner:
                held.holders[known] = Link(link.via, True, link.skipped, is_fallback=True)
            else:
                self.weak_references += row["references"]
        # Ignore the neighbouring links of a long chain, since the edge from the owner already skips to its head.
        elif row["route"] != row["held"] or not any(link.skipped for link in held.holders.values()):
            for holder in self._meet(row):
                self._link(holder, held, Link(_name(row), False))

    def _meet(self, row: Row, is_start: bool = False) -> list[Group]:
        """File the row's objects, and return their groups: some may be starting points."""
        key = is_start, row["route"]
        met: dict[Group, None] = {}
        for address, retained in zip(row["addresses"], row["retained"], strict=True):
            group = self._group_of.get(address)
            if group is None:
                group = self.groups.get(key) or self.groups.setdefault(key, Group(dict(row), is_start))
                self._group_of[address] = group
                group.members[address] = retained
                if not group.is_root:
                    self._waiting[group].append(address)
            met[group] = None
        if own := self.groups.get(key):
            for name in ("labels", "details"):
                own.facts[name] = list({*own.facts[name], *row[name]})
            own.facts["least_bytes"] = min(own.facts["least_bytes"] or 0, row["least_bytes"] or 0)
        return sorted(met, key=lambda group: group.is_start)

    def _link(self, holder: Group, held: Group, link: Link) -> None:
        known = held.holders.get(holder, link)
        held.holders[holder] = Link(
            merged_name(known.via, link.via),
            known.is_owner or link.is_owner,
            max(known.skipped, link.skipped),
        )


def merged_name(first: str | None, second: str | None) -> str | None:
    if first == second:
        return first
    return ANY_ELEMENT if all(name and name.startswith("[") for name in (first, second)) else None


def _name(row: Row) -> str | None:
    return merged_name(*row["names"]) or None
