"""Joins findings, so that one leak is one suspect with all its holders, and two leaks are two."""

from collections import Counter
from typing import get_args

from heapgraph.diagnosis.growth.candidates import Candidate
from heapgraph.diagnosis.growth.detection import VM_TABLES, Growth
from heapgraph.diagnosis.growth.finding import Finding
from heapgraph.diagnosis.growth.holders import identity_of
from heapgraph.diagnosis.growth.observations import Observations, PathHistory, gain
from heapgraph.diagnosis.growth.side_effects import set_aside_side_effects
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.report import Trend


def join(seen: Observations, findings: list[Finding]) -> list[Candidate]:
    """Worst first. Findings that are set aside join only each other."""
    candidates: list[Candidate] = []
    for finding in sorted(_outermost(seen, findings), key=_rank):
        like = (each for each in candidates if each.lead.trend or each.lead.cause == finding.cause)
        twins = [each for each in like if any(_are_one(finding, known) for known in each.findings)]
        if not twins:
            candidates.append(Candidate([finding]))
        elif finding.trend or not twins[0].lead.trend:
            twins[0].findings += [finding, *(known for twin in twins[1:] for known in twin.findings)]
            candidates = [each for each in candidates if each not in twins[1:]]
    set_aside_side_effects(seen, candidates)
    _apportion(seen, candidates)
    return candidates


def _rank(finding: Finding) -> tuple[int, int, str]:
    trends = (*get_args(Trend), None)
    return trends.index(finding.trend), -gain(finding.growth.used_bytes), finding.growth.name


def _around(seen: Observations, growth: Growth) -> list[PathHistory]:
    """The paths whose objects would contain this growth if they multiplied, nearest first."""
    above = list(seen.ancestors(growth.entry))
    return [growth.entry, *above] if growth.grows_by == "size" else above


def _outermost(seen: Observations, findings: list[Finding]) -> list[Finding]:
    """Where one growth lies inside another, keep the inner only if it has lasting holders of its own."""
    by_number = {each.growth.entry.key: each for each in findings if each.growth.grows_by == "number"}
    dropped = set()
    gained_inside: Counter[str] = Counter()
    for inner in findings:
        growth = inner.growth
        for outer in filter(None, (by_number.get(path.key) for path in _around(seen, growth))):
            if inner.trend and outer.trend == "started" and outer.growth.amounts[-2:] == [0, 1]:
                # A collection that has just been made is the holder, and its entries are what grew.
                gained_inside[outer.growth.name] += gain(growth.used_bytes)
            elif not inner.has_lasting_holders or _is_held_from_above(seen, growth, outer):
                # An outer growth that is slight or has stopped cannot account for inner growth that goes on.
                if not inner.trend or outer.cause not in ("slight", "stopped"):
                    dropped.add(growth.name)
            elif inner.trend:
                gained_inside[outer.growth.name] += gain(growth.used_bytes)
    # Where inner holders have most of the growth, they are nearer to the leak than the outer holder.
    dropped |= {
        each.growth.name
        for each in by_number.values()
        if is_most(gained_inside[each.growth.name], max(gain(each.growth.used_bytes), 0))
        and each.growth.holders[0].kind != "sleeping thread"  # a dump may lack most of its cost, the stack
    }
    return [each for each in findings if each.growth.name not in dropped]


def _is_held_from_above(seen: Observations, inner: Growth, outer: Finding) -> bool:
    """Whether the inner growth is a seeming chain, whose holder lies above a collection that really grows."""
    above = {path.key for path in seen.ancestors(outer.growth.entry)}
    keys = set(inner.gainers.own_keys.values())
    is_chain = all(holder.kind == "chain" for holder in inner.gainers.holders)
    is_collection = outer.growth.gainers.are_lasting and outer.growth.holders[0].kind != "chain"
    return is_chain and is_collection and bool(keys) and keys <= above


def _are_one(first: Finding, second: Finding) -> bool:
    """They have a holder in common, or one of them gains wrappers around the objects of the other."""
    a, b = first.growth, second.growth
    is_same_holder = any(
        each.kind not in VM_TABLES and identity_of(each) in b.identities for each in a.holders
    )
    has_gained = len(a.amounts) > 1
    return is_same_holder or (has_gained and (_wraps(a, b) or _wraps(b, a)))


def _wraps(holder: Growth, held: Growth) -> bool:
    """Two leaks may share some of what they keep, as kept requests and an audit trail share their users.

    They are one leak only if the shared objects are what `holder` keeps: its entries refer to them at once,
    or they outweigh all that those entries own.
    """
    entry = holder.entry
    inside = {path.key: path for path in holder.contents}
    for path in held.contents:
        if not is_most(path.new_objects, gain(held.amounts)):
            continue
        for key, references in path.shared_with.items():
            if key in inside and is_most(references, path.new_objects):
                is_direct = entry.key in (key, inside[key].owner_key)
                if is_direct or path.new_bytes >= gain(holder.used_bytes):
                    return True
    return False


def _sizes(growth: Growth) -> list[int]:
    """The bytes in use leave out the VM's caches, which is wrong where those are what piles up on a class."""
    return growth.entry.bytes if growth.is_call_caches_on_a_class else growth.used_bytes


def _apportion(seen: Observations, candidates: list[Candidate]) -> None:
    """Give each candidate its share. No byte counts twice, and growth without a holder is part of the whole."""
    # Objects that only changed hands are no growth.
    growths = [each.growth for one in candidates for each in one.findings if each.cause != "changed hands"]
    whole = {growth.name: max(gain(_sizes(growth), seen.recent), 0) for growth in growths}
    own = dict(whole)
    by_number = {growth.entry.key: growth for growth in growths if growth.grows_by == "number"}
    for growth in growths:
        if outer := next(filter(None, (by_number.get(path.key) for path in _around(seen, growth))), None):
            own[outer.name] = max(own[outer.name] - whole[growth.name], 0)
    in_heap = gain([dump.used_bytes for dump in seen.dumps], seen.recent) if seen.dumps else 0
    total = max(sum(own.values()), in_heap, 1)
    for candidate in candidates:
        candidate.share = sum(own.get(each.growth.name, 0) for each in candidate.findings) / total
