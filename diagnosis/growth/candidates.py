"""The findings that make up one leak, and the class that names it."""

from dataclasses import dataclass, field

from heapgraph.diagnosis.growth.detection import Growth
from heapgraph.diagnosis.growth.finding import Finding
from heapgraph.diagnosis.growth.holders import identity_of
from heapgraph.diagnosis.growth.observations import Observations, PathHistory, gain
from heapgraph.diagnosis.report import Holder

ORIGINS = ("application", "library", "core", "vm")
# What such an object holds is a consequence. The leak is that the object exists.
_SELF_EXPLAINING = ("Thread", "Fiber", "Class", "Module")


@dataclass(eq=False)
class Candidate:
    findings: list[Finding]  # the first leads
    side_effects: list[Finding] = field(default_factory=list)
    share: float = 0.0  # of the growth in the latest intervals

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


def bytes_gained(findings: list[Finding], since: int) -> int:
    return sum(max(gain(each.growth.used_bytes, since), 0) for each in findings)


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

    def preference(chain: list[PathHistory]) -> tuple[int, bool, int, bool, int]:
        path = chain[-1]
        # Where several holders each wrap the same object, that object is the leak, not a wrapper.
        is_wrapper = len(own_entries) > 1 and not any(step.key in shared for step in chain)
        return (
            ORIGINS.index(_origin(chain)),
            is_wrapper,
            len(chain),
            path.class_name == "String",
            -path.new_bytes,
        )

    *via, principal = min(comparable, key=preference)
    return principal, via


def _origin(chain: list[PathHistory]) -> str:
    """A class without methods has no file, and passes for the application's. Its namespace may know better."""
    path = chain[-1]
    libraries = {step.class_name.partition("::")[0] for step in chain if step.origin == "library"}
    return "library" if path.class_name.partition("::")[0] in libraries else path.origin


def _route(seen: Observations, growth: Growth, path: PathHistory) -> list[PathHistory]:
    chain = [path]
    for above in seen.ancestors(path):
        if chain[0].key == growth.entry.key:
            break
        chain.insert(0, above)
    return chain


def _is_shared(path: PathHistory, candidate: Candidate) -> bool:
    others = [each.growth for each in candidate.findings if path not in each.growth.contents]
    return any(inside.key in path.shared_with for growth in others for inside in growth.contents)
