"""Joins findings, so that one leak is one suspect, with its class and all its holders."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import get_args

from heapgraph.diagnosis.growth.finding import VM_TABLES, Growth
from heapgraph.diagnosis.growth.holders import identity_of
from heapgraph.diagnosis.growth.observations import Observations, PathHistory, gain
from heapgraph.diagnosis.growth.weighing import Finding
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.report import Cause, Holder, Trend

ORIGINS = ("application", "library", "core", "vm")
# What one of these holds on to is a consequence; the leak is that it exists.
_SELF_EXPLAINING = ("Thread", "Fiber", "Class", "Module")


@dataclass(eq=False)
class Candidate:
    findings: list[Finding]  # the first one leads
    side_effects: list[Finding]

    @property
    def lead(self) -> Finding:
        return self.findings[0]

    @property
    def contents(self) -> list[PathHistory]:
        return list({path.key: path for each in self.findings for path in each.growth.contents}.values())

    @property
    def holders(self) -> list[Holder]:
        distinct: dict[str, Holder] = {}
        for each in self.findings:
            for holder in each.growth.holders:
                distinct.setdefault(identity_of(holder), holder)
        return list(distinct.values())


def join(seen: Observations, findings: list[Finding]) -> list[Candidate]:
    """Worst first. Findings that are set aside join only each other."""
    candidates: list[Candidate] = []
    for finding in sorted(_outermost(seen, findings), key=_rank):
        like = (each for each in candidates if each.lead.trend or each.lead.cause == finding.cause)
        twins = [each for each in like if any(_are_one(finding, known) for known in each.findings)]
        if not twins:
            candidates.append(Candidate([finding], []))
        elif finding.trend or not twins[0].lead.trend:
            twins[0].findings += [finding, *(known for twin in twins[1:] for known in twin.findings)]
            candidates = [each for each in candidates if each not in twins[1:]]
    return _with_side_effects(seen, candidates)


def principal_of(seen: Observations, candidate: Candidate) -> tuple[PathHistory, list[PathHistory]]:
    """The path whose class names the leak, which is the user's own rather than a wrapper or a key.

    Also the paths that lead to it from its holder.
    """
    growth = candidate.lead.growth
    if growth.grows_by == "size" or growth.entry.class_name in _SELF_EXPLAINING:
        return growth.entry, []
    comparable = [
        _route(seen, each.growth, path)
        for each in candidate.findings
        for path in each.growth.contents
        if path is growth.entry or 2 * path.new_objects >= gain(growth.amounts)
    ]
    own_entries = [each.growth.entry for each in candidate.findings]
    shared = {path.key for path in candidate.contents if _is_shared(path, candidate)}

    def preference(route: list[PathHistory]) -> tuple[int, bool, int, bool, int]:
        path = route[-1]
        # Where several holders each wrap the same object, that object is the leak, not a wrapper.
        is_wrapper = len(own_entries) > 1 and not any(step.key in shared for step in route)
        return (
            ORIGINS.index(_origin(route)),
            is_wrapper,
            len(route),
            path.class_name == "String",
            -path.new_bytes,
        )

    *via, principal = min(comparable, key=preference)
    return principal, via


def _origin(route: list[PathHistory]) -> str:
    """A class without methods has no file, and passes for the application's. Its namespace may know better."""
    path = route[-1]
    libraries = {step.class_name.partition("::")[0] for step in route if step.origin == "library"}
    return "library" if path.class_name.partition("::")[0] in libraries else path.origin


def _route(seen: Observations, growth: Growth, path: PathHistory) -> list[PathHistory]:
    route = [path]
    for above in seen.ancestors(path):
        if route[0] is growth.entry:
            break
        route.insert(0, above)
    return route


def _rank(finding: Finding) -> tuple[int, int, str]:
    trends = (*get_args(Trend), None)
    return trends.index(finding.trend), -gain(finding.growth.used_bytes), finding.growth.name


def _outermost(seen: Observations, findings: list[Finding]) -> list[Finding]:
    """Of growth inside growth, keep the inner only if it has lasting holders of its own."""
    by_number = {each.growth.entry.key: each for each in findings if each.growth.grows_by == "number"}
    dropped = set()
    gained_inside: Counter[str] = Counter()
    for inner in findings:
        growth = inner.growth
        around = [growth.entry] * (growth.grows_by == "size") + [*seen.ancestors(growth.entry)]
        for outer in filter(None, (by_number.get(path.key) for path in around)):
            if not inner.has_lasting_holders:
                # What is too slight or over cannot account for growth that goes on.
                if not inner.trend or outer.cause not in ("slight", "stopped"):
                    dropped.add(growth.name)
            elif inner.trend:
                gained_inside[outer.growth.name] += gain(growth.used_bytes)
    # Where those have most of the growth, they are nearer to the leak than the outer one.
    dropped |= {
        each.growth.name
        for each in by_number.values()
        if is_most(gained_inside[each.growth.name], max(gain(each.growth.used_bytes), 0))
        and each.growth.holders[0].kind != "sleeping thread"  # a dump may lack most of its cost, the stack
    }
    return [each for each in findings if each.growth.name not in dropped]


def _are_one(first: Finding, second: Finding) -> bool:
    """They have a holder in common, or one gains the other's objects by way of wrappers of its own."""
    a, b = first.growth, second.growth
    is_same_holder = any(
        each.kind not in VM_TABLES and identity_of(each) in b.identities for each in a.holders
    )
    has_gained = len(a.amounts) > 1
    return is_same_holder or (has_gained and (_refers_to(a, b) or _refers_to(b, a)))


def _refers_to(holder: Growth, held: Growth) -> bool:
    keys = {path.key for path in holder.contents}
    return any(
        key in keys
        and is_most(references, path.new_objects)
        and is_most(path.new_objects, gain(held.amounts))
        for path in held.contents
        for key, references in path.shared_with.items()
    )


def _is_shared(path: PathHistory, candidate: Candidate) -> bool:
    others = [each.growth for each in candidate.findings if path not in each.growth.contents]
    return any(inside.key in path.shared_with for growth in others for inside in growth.contents)


def _with_side_effects(seen: Observations, candidates: list[Candidate]) -> list[Candidate]:
    """The VM's tables grow beside most leaks, and caches fill beside any. Neither is to distract from one."""
    methods = sum(
        max(gain(each.growth.amounts, seen.recent), 0)
        for candidate in candidates
        for each in candidate.findings
        if each.cause and each.growth.entry.class_name == "(method)" and each.growth.grows_by == "number"
    )
    method_names: list[Finding] = []
    for each in candidates:
        added = each.lead.growth.in_objects(gain(each.lead.growth.amounts, seen.recent))
        if each.lead.trend and _is_vm_table(seen, each) and is_most(methods, added):
            _set_aside(each, "warm-up", Reason("method names"))
            method_names += each.findings
    suspects = [each for each in candidates if each.lead.trend]
    if not suspects:
        return candidates
    tables = [each for each in suspects if _is_vm_table(seen, each)]
    like_worst = [each for each in suspects if each.lead.trend == suspects[0].lead.trend]
    main = next((each for each in like_worst if each not in tables), suspects[0])
    if main.holders[0].kind == "method table":
        main.side_effects += method_names
    for other in (each for each in suspects if each is not main):
        if other in tables:
            main.side_effects += other.findings
            _set_aside(other, "side effect", Reason("vm table"))
        elif main.lead.trend == "steady" and other.lead.trend != "steady":
            _set_aside(other, "warm-up", Reason("beside a leak", own=other.lead.reason))
    return candidates


def _set_aside(candidate: Candidate, cause: Cause, reason: Reason) -> None:
    candidate.findings[0] = replace(candidate.lead, trend=None, cause=cause, reason=reason)


def _is_vm_table(seen: Observations, candidate: Candidate) -> bool:
    kinds = {holder.kind for holder in candidate.holders}
    origin = principal_of(seen, candidate)[0].origin
    # Ruby's library tracks objects with finalizers of its own, as for a WeakRef.
    is_runtime_finalizer = kinds <= {"finalizer", "probable finalizer"} and origin == "core"
    return kinds <= set(VM_TABLES) or (origin == "vm" and "method table" not in kinds) or is_runtime_finalizer
