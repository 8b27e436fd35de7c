"""Sets aside what only grows because a suspect does: the VM's tables, weak references, and warming caches."""

from dataclasses import replace
from typing import get_args

from heapgraph.diagnosis.growth.candidates import Candidate, bytes_gained, principal_of
from heapgraph.diagnosis.growth.detection import VM_TABLES
from heapgraph.diagnosis.growth.observations import Observations, gain
from heapgraph.diagnosis.parameters import DEFAULTS, is_most
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.report import Cause, Trend

_WEAK_MAPS = ("ObjectSpace::WeakMap", "ObjectSpace::WeakKeyMap")
_WEAK = ("WeakRef", *_WEAK_MAPS)


def set_aside_side_effects(seen: Observations, candidates: list[Candidate]) -> None:
    """`candidates` come worst first."""
    _set_aside_method_names(seen, candidates)
    _set_aside_weak_maps(seen, candidates)
    # VM tables go first, since a table may be the side effect of weak references, as a WeakRef's finalizer is.
    for is_kind, reason in ((_is_vm_table, Reason("vm table")), (_is_weak, Reason("weak"))):
        suspects = [each for each in candidates if each.lead.trend]
        effects = [each for each in suspects if is_kind(seen, each)]
        causes = [each for each in suspects if each not in effects] or effects[:1]
        for effect in effects:
            if cause := next((each for each in causes if _can_cause(seen, each, effect)), None):
                cause.side_effects += effect.findings
                _set_aside(effect, "side effect", reason)
    suspects = [each for each in candidates if each.lead.trend]
    if suspects and suspects[0].lead.trend == "steady":
        for other in (each for each in suspects if each.lead.trend != "steady"):
            _set_aside(other, "warm-up", Reason("beside a leak", own=other.lead.reason))


def _set_aside_method_names(seen: Observations, candidates: list[Candidate]) -> None:
    """The symbol table gains the name of each new method, whether those methods leak or warm up."""
    methods = {each: added for each in candidates if (added := _methods_added(seen, each))}
    for table in candidates:
        if not (methods and table.lead.trend and table not in methods and _is_vm_table(seen, table)):
            continue
        growth = table.lead.growth
        if is_most(sum(methods.values()), growth.in_objects(gain(growth.amounts, seen.recent))):
            for source in methods:
                source.side_effects += table.findings
            is_leaked = any(source.lead.trend for source in methods)
            _set_aside(table, "side effect" if is_leaked else "warm-up", Reason("method names"))


def _methods_added(seen: Observations, candidate: Candidate) -> int:
    return sum(
        max(gain(each.growth.amounts, seen.recent), 0)
        for each in candidate.findings
        if each.growth.entry.class_name == "(method)" and each.growth.grows_by == "number"
    )


def _set_aside_weak_maps(seen: Observations, candidates: list[Candidate]) -> None:
    """With them go the finalizers by which, before Ruby 3.3, a weak map learns that an entry has died."""
    maps = [each for each in candidates if each.lead.growth.entry.class_name in _WEAK_MAPS]
    maps = [
        each for each in maps if each.lead.growth.grows_by == "size" and _follows_others(each, candidates)
    ]
    most = DEFAULTS.side_effect_factor * sum(bytes_gained(each.findings, seen.recent) for each in maps)
    finalizers = [
        each
        for each in candidates
        if _is_runtime_finalizer(seen, each) and bytes_gained(each.findings, seen.recent) < most
    ]
    for each in maps + finalizers:
        if each.lead.trend:
            _set_aside(each, "side effect", Reason("weak"))


def _follows_others(weak_map: Candidate, candidates: list[Candidate]) -> bool:
    """A weak map keeps nothing alive. Its table grows with objects that something else holds for now."""
    sizes = weak_map.lead.growth.amounts
    has_fallen = sizes != sorted(sizes)
    return has_fallen or any(
        each.lead.growth.grows_by == "number" and each.lead.cause not in ("slight", "stopped")
        for each in candidates
    )


def _can_cause(seen: Observations, cause: Candidate, effect: Candidate) -> bool:
    """A side effect is not much larger than its cause, and steadier only if the cause is far larger."""
    if cause is effect:
        return False
    # A class gains call caches only from new code, so a leak of plain data is not their cause.
    keeps_code = any(path.class_name in ("(code)", "(method)") for path in cause.contents)
    if effect.lead.growth.is_call_caches_on_a_class and effect.lead.trend == "steady" and not keeps_code:
        return False
    own, caused = (bytes_gained(each.findings, seen.recent) for each in (cause, effect))
    trends = get_args(Trend)
    if trends.index(cause.lead.trend) <= trends.index(effect.lead.trend):
        # A list of weak references is a small leak of its own, unless it tracks classes that leak.
        if _is_weak(seen, effect) and principal_of(seen, cause)[0].class_name != "Class":
            return False
        return caused <= DEFAULTS.side_effect_factor * own
    return own >= DEFAULTS.side_effect_factor * caused


def _set_aside(candidate: Candidate, cause: Cause, reason: Reason) -> None:
    candidate.findings[0] = replace(candidate.lead, trend=None, cause=cause, reason=reason)


def _is_weak(seen: Observations, candidate: Candidate) -> bool:
    return principal_of(seen, candidate)[0].class_name in _WEAK


def _is_vm_table(seen: Observations, candidate: Candidate) -> bool:
    kinds = {holder.kind for holder in candidate.holders}
    origin = principal_of(seen, candidate)[0].origin
    is_internal = origin == "vm" and "method table" not in kinds
    return kinds <= set(VM_TABLES) or is_internal or _is_runtime_finalizer(seen, candidate)


def _is_runtime_finalizer(seen: Observations, candidate: Candidate) -> bool:
    """Ruby's library tracks objects with finalizers of its own, as for a WeakRef."""
    is_finalizer = all(holder.kind in ("finalizer", "probable finalizer") for holder in candidate.holders)
    return is_finalizer and principal_of(seen, candidate)[0].origin in ("core", "vm")
