"""From the groups that the search found to a graph that a person can read."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from heapgraph.api.walk.result import WalkEdge, WalkNode
from heapgraph.api.walk.search import Group, Link, merged_name

# Nodes are chosen nearest first. Having this many larger siblings counts as being one step further away.
_SIBLINGS_PER_STEP = 3

Item = TypeVar("Item")


@dataclass(frozen=True)
class Reach:
    """How a visible group holds another."""

    link: Link
    through: tuple[Group, ...]


@dataclass(eq=False)
class Merged:
    groups: list[Group]
    holders: dict["Merged", Reach] = field(default_factory=dict)

    @cached_property
    def count(self) -> int:
        return sum(len(group.members) for group in self.groups)

    @cached_property
    def main(self) -> Group:
        return max(self.groups, key=lambda group: group.largest)

    @cached_property
    def nested(self) -> list[Group]:
        """The groups whose members may lie inside other members, as the links of a chain do."""
        routes = {group.facts["route"] for group in self.groups}
        return [
            group
            for group in self.groups
            if self.count > 1
            and any(owner.facts["route"] in routes for owner in _closure(_owners(group), _owners))
        ]

    @cached_property
    def retained_bytes(self) -> int:
        """A plain sum would count the tail of a chain once for every link. Each of these is a lower bound."""
        outer = sum(sum(group.members.values()) for group in set(self.groups) - set(self.nested))
        own = sum(len(group.members) * group.facts["least_bytes"] for group in self.groups)
        return max(outer, int(own), self.main.largest[0])

    @cached_property
    def may_have_other_holders(self) -> bool:
        def hidden_holders(group: Group) -> Iterator[Group]:
            return (holder for holder in group.holders if holder.is_hidden)

        searched = _closure(self.groups, hidden_holders)
        return any(group.is_cut or group.is_root or group.is_module for group in searched)

    @property
    def id(self) -> str:
        return self.main.largest[1]

    @property
    def rank(self) -> tuple[int, int, str]:
        return -self.count, -self.retained_bytes, self.id


def merge(starts: list[Group]) -> list[Merged]:
    """Skip hidden groups, and merge the holders of a node that are alike. Starting points come first."""
    node_of: dict[Group, Merged] = {}
    nodes = _join(starts, node_of)
    for node in nodes:  # grows on the way
        reaches = [pair for group in node.groups for pair in _visible_holders(group).items()]
        nodes += _join([holder for holder, _ in reaches], node_of)
        for holder, reach in sorted(reaches, key=lambda pair: not pair[1].link.is_owner):
            # Skip references to itself, which every class has through its methods: they do not keep it alive.
            if node_of[holder] is not node or (
                node.count > 1 and (reach.link.is_owner or not holder.is_module)
            ):
                known = node.holders.get(node_of[holder], reach)
                link = replace(known.link, via=merged_name(known.link.via, reach.link.via))
                node.holders[node_of[holder]] = replace(known, link=link)
    return nodes


def drop_back_references(nodes: list[Merged]) -> tuple[list[Merged], int]:
    """A child that points back at its parent does not keep it alive. Starting points keep theirs.

    Returns the nodes that still lead to a starting point, and how many edges went.
    """
    back = [
        (node, holder)
        for node in nodes
        if not node.main.is_start and node.main.facts["reachable"]
        for holder, reach in node.holders.items()
        if not reach.link.is_owner and not holder.main.is_start and _lives_only_through(holder, node)
    ]
    for node, holder in back:
        del node.holders[holder]
    useful = _closure((node for node in nodes if node.main.is_start), lambda node: node.holders)
    return [node for node in nodes if node in useful], len(back)


def choose(nodes: list[Merged], limit: int) -> list[Merged]:
    """Pick the nearest and largest nodes, each with its owners up to a root. Only the first may exceed `limit`."""
    position = {node: index for index, node in enumerate(nodes)}
    chosen: set[Merged] = set()
    queue: list[tuple[float, int]] = []

    def offer(candidates: Iterable[Merged], distance: float) -> None:
        for rank, node in enumerate(sorted(candidates, key=lambda node: node.rank)):
            heapq.heappush(queue, (distance + rank / _SIBLINGS_PER_STEP, position[node]))

    offer((node for node in nodes if node.main.is_start), 0)
    while queue and len(chosen) < limit:
        distance, index = heapq.heappop(queue)
        line = [] if nodes[index] in chosen else _line_of_owners(nodes[index], chosen)
        if not chosen or len(chosen) + len(line) <= limit:
            chosen.update(line)
            for steps, node in enumerate(line, 1):
                offer((holder for holder in node.holders if holder not in chosen), distance + steps)
    return sorted(chosen, key=position.__getitem__)


def describe(chosen: list[Merged], groups: list[Group]) -> tuple[list[WalkNode], list[WalkEdge]]:
    above_cuts = (holder for group in groups if group.is_cut for holder in group.holders)
    uncertain, shown = _closure(above_cuts, lambda group: group.holders), set(chosen)
    edges = [
        _edge(holder, node, reach)
        for node in chosen
        for holder, reach in sorted(node.holders.items(), key=lambda pair: pair[0].rank)
        if holder in shown
    ]
    return [_node(node, shown, uncertain) for node in chosen], edges


def _node(node: Merged, shown: set[Merged], uncertain: set[Group]) -> WalkNode:
    main = node.main
    details = {detail for group in node.groups for detail in group.facts["details"]}
    is_open = not main.is_root and not main.is_start and bool(main.holders)
    return WalkNode(
        id=node.id,
        kind="root" if main.is_root else "module" if main.is_module else "object",
        address=None if main.is_root else node.id,
        class_name=main.facts["class"],
        label=_label(main),
        detail=(details.pop() or None) if len(details) == 1 else None,
        count=node.count,
        at_least=is_open and any(group in uncertain for group in node.groups),
        retained_bytes=node.retained_bytes,
        nested=bool(node.nested),
        is_start=main.is_start,
        reachable=any(group.facts["reachable"] is not False for group in node.groups),
        unlisted_referrers=sum(group.unlisted for group in node.groups)
        + sum(holder.count for holder in node.holders if holder not in shown),
    )


def _edge(holder: Merged, held: Merged, reach: Reach) -> WalkEdge:
    through = [
        {
            "address": group.largest[1],
            "class": group.facts["class"],
            "length": group.facts["length"] if len(group.members) == 1 else None,
            "count": len(group.members),
        }
        for group in reach.through
    ]
    link = reach.link
    return WalkEdge(
        holder.id, held.id, link.via, len(through) + link.skipped, through, link.is_owner, link.is_fallback
    )


def _label(group: Group) -> str:
    labels = set(group.facts["labels"])
    return str(labels.pop() if len(labels) == 1 else group.facts["class"])


def _join(groups: list[Group], node_of: dict[Group, Merged]) -> list[Merged]:
    alike: dict[object, list[Group]] = defaultdict(list)
    for group in dict.fromkeys(groups):
        if group not in node_of:
            alike[_label(group), group.is_module, group.facts["reachable"]].append(group)
    nodes = sorted(map(Merged, alike.values()), key=lambda node: node.rank)
    node_of.update({group: node for node in nodes for group in node.groups})
    return nodes


def _visible_holders(held: Group) -> dict[Group, Reach]:
    """Each holder with its owner path to `held` if it has one, and otherwise its shortest path."""
    found: dict[Group, Reach] = {}
    for owners_only in (True, False):
        queue, passed = deque([(held, Reach(Link(None, owners_only), ()))]), set()
        while queue:
            below, reach = queue.popleft()
            for holder, step in below.holders.items():
                if holder in passed or (owners_only and not step.is_owner):
                    continue
                passed.add(holder)
                skipped, is_fallback = (
                    reach.link.skipped + step.skipped,
                    reach.link.is_fallback or step.is_fallback,
                )
                link = Link(_via(step, reach), owners_only, skipped, is_fallback)
                if holder.is_hidden:
                    queue.append((holder, Reach(link, (holder, *reach.through))))
                else:
                    found.setdefault(holder, Reach(link, reach.through))
    return found


def _via(step: Link, rest: Reach) -> str | None:
    """`::CARTS` and then `["x"]` read as one name. A variable in storage is the visible owner's."""
    inner = rest.link.via or ""
    if inner.startswith("[") and rest.through and not rest.through[0].facts["internal"]:
        return (step.via or "") + inner
    return step.via or (inner if inner.startswith("@") else None)


def _lives_only_through(node: Merged, parent: Merged) -> bool:
    stack, passed = [node], {parent}
    while stack:
        if (each := stack.pop()) not in passed:
            if each.may_have_other_holders:
                return False
            passed.add(each)
            stack += each.holders
    return node is not parent


def _line_of_owners(node: Merged, chosen: set[Merged]) -> list[Merged]:
    """The shortest way up to a class, a root or a node that is chosen already."""
    lines, passed = deque([[node]]), {node}
    while lines:
        line = lines.popleft()
        owners = [
            each for each, reach in line[-1].holders.items() if reach.link.is_owner and each is not line[-1]
        ]
        if not owners or any(owner in chosen for owner in owners):
            return line
        lines += [[*line, each] for each in sorted(owners, key=lambda each: each.rank) if each not in passed]
        passed.update(owners)
    return [node]


def _owners(group: Group) -> Iterator[Group]:
    return (holder for holder, link in group.holders.items() if link.is_owner)


def _closure(first: Iterable[Item], following: Callable[[Item], Iterable[Item]]) -> set[Item]:
    found: set[Item] = set()
    stack = list(first)
    while stack:
        if (item := stack.pop()) not in found:
            found.add(item)
            stack += following(item)
    return found
