"""What is worth measuring in the running process: the suspects, and what three dumps may have cleared too soon."""

from dataclasses import dataclass

from heapgraph.diagnosis.evidence import ProcessEvidence
from heapgraph.diagnosis.growth.candidates import Candidate
from heapgraph.diagnosis.growth.suspects import as_suspect
from heapgraph.diagnosis.growth.warm_up import lazy_name
from heapgraph.diagnosis.inspectors.case import Case
from heapgraph.diagnosis.parameters import DEFAULTS
from heapgraph.diagnosis.report import Suspect, Trend
from heapgraph.diagnosis.trend import differences
from heapgraph.diagnosis.verdict import Diagnosis

# A queue that falls behind has turnover, a leak may pause, and a cache that hides a leak's neighbour may fill up.
_MAY_YET_LEAK = ("replaced", "released", "stopped", "late and few", "beside a leak")


@dataclass(frozen=True)
class Watched:
    suspect: Suspect
    growths: list[str]  # the names of those that it joins
    trend: Trend | None
    needs_probes: bool  # otherwise only its size is read, which costs the process next to nothing


def watchlist(evidence: ProcessEvidence, diagnosis: Diagnosis) -> list[Watched]:
    """Most important first."""
    suspects = [
        Watched(suspect, _names(candidate), suspect.trend, needs_probes=True)
        for suspect, candidate in zip(diagnosis.suspects, diagnosis.candidates, strict=True)
        if candidate
    ]
    cleared = [
        Watched(as_suspect(evidence.heap, each, "grew"), _names(each), None, needs_probes=False)
        for each in diagnosis.cleared
        if _may_yet_leak(evidence, each)
    ]
    return suspects + cleared


def _may_yet_leak(evidence: ProcessEvidence, candidate: Candidate) -> bool:
    growth, kind = candidate.lead.growth, candidate.lead.reason.kind
    if kind not in _MAY_YET_LEAK or lazy_name(growth) or min(differences(growth.amounts)) < 0:
        return False
    return Case(evidence, growth, DEFAULTS).weight(0, -1) >= 1


def _names(candidate: Candidate) -> list[str]:
    return [finding.growth.name for finding in candidate.findings]
