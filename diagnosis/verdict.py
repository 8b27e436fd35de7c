"""The only place that sets a verdict: `judge` collects the inspectors' reasons, and one table says which wins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from heapgraph.diagnosis.evidence import ProcessEvidence
from heapgraph.diagnosis.growth.candidates import Candidate, bytes_gained
from heapgraph.diagnosis.growth.detection import Growth, find_growth
from heapgraph.diagnosis.growth.joining import join
from heapgraph.diagnosis.growth.observations import Observations, gain
from heapgraph.diagnosis.growth.suspects import as_set_aside, as_suspect
from heapgraph.diagnosis.inspectors import process
from heapgraph.diagnosis.inspectors.case import Case
from heapgraph.diagnosis.inspectors.growth import weigh
from heapgraph.diagnosis.inspectors.single_dump import accumulation_findings
from heapgraph.diagnosis.memory.causes import Assessment, assess
from heapgraph.diagnosis.memory.left_by_peaks import after_peaks
from heapgraph.diagnosis.memory.native_suspect import native_suspect
from heapgraph.diagnosis.memory_report import MemoryReport
from heapgraph.diagnosis.parameters import DEFAULTS, Parameters
from heapgraph.diagnosis.peak_report import Peak
from heapgraph.diagnosis.peaks import beyond_leaks, find_peaks
from heapgraph.diagnosis.rates import observed, with_rate, with_stacks
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.report import Confidence, Observed, SetAside, Suspect, Verdict


class Outcome(NamedTuple):
    verdict: Verdict
    confidence: Confidence
    # Why a check can neither pass nor fail on it: the input is faulty, or it leaves the question open.
    flaw: Literal["faulty", "open"] | None = None


# The first kind that any inspector gives wins.
OUTCOMES: Mapping[str, Outcome] = {
    "partial dump": Outcome("unknown", "low", "faulty"),
    # High confidence means that a cache was ruled out.
    "confirmed leak": Outcome("leak", "high"),
    "leak": Outcome("leak", "medium"),
    # A lost record may have been a holder, whose memory would then pass for native.
    "lost records": Outcome("unknown", "low", "faulty"),
    "other order": Outcome("unknown", "low", "faulty"),
    "native leak": Outcome("leak", "medium"),
    "killed": Outcome("unknown", "low", "open"),
    "too few dumps": Outcome("unknown", "low", "open"),
    "one dump": Outcome("unknown", "low", "open"),
    "two dumps": Outcome("unknown", "low", "open"),
    "unsettled growth": Outcome("unknown", "low", "open"),
    "unreachable growth": Outcome("unknown", "low", "open"),
    "diffuse growth": Outcome("unknown", "low", "open"),
    "growth outside the heap": Outcome("unknown", "low", "open"),
    "growth after the last dump": Outcome("unknown", "low", "open"),
    "idle": Outcome("unknown", "low", "open"),
    "bounded growth": Outcome("unknown", "low"),
    "slight growth": Outcome("unknown", "low"),
    "slowing outside the heap": Outcome("unknown", "low"),
    "no growth in one interval": Outcome("none", "medium"),
    "no growth": Outcome("none", "high"),
}
_RANKS = {kind: rank for rank, kind in enumerate(OUTCOMES)}


@dataclass(frozen=True)
class Diagnosis:
    reasons: list[Reason]  # the deciding reason comes first
    suspects: list[Suspect]  # worst first
    candidates: list[Candidate | None]  # behind each suspect; native memory has none
    set_aside: list[SetAside]
    cleared: list[Candidate]  # behind all that is no suspect, also what is too slight to be listed
    memory: MemoryReport | None
    observed: Observed | None
    peaks: list[Peak]

    @property
    def reason(self) -> Reason:
        return self.reasons[0]

    @property
    def outcome(self) -> Outcome:
        return OUTCOMES[self.reason.kind]

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict


def judge(evidence: ProcessEvidence, parameters: Parameters = DEFAULTS) -> Diagnosis:
    seen = evidence.heap
    if len(seen.dumps) > 1:
        findings = [weigh(Case(evidence, growth, parameters)) for growth in find_growth(seen)]
        findings = [each for each in findings if each.has_lasting_holders or not each.growth.needs_survivors]
    else:
        findings = accumulation_findings(seen, evidence.accumulation_points)
    candidates = join(seen, [each for each in findings if each.growth.entry.start != "unreachable"])
    suspected: list[tuple[Suspect, Candidate | None]] = [
        (with_stacks(as_suspect(seen, each, trend), evidence, each), each)
        for each in candidates
        if (trend := each.lead.trend)
    ]
    assessment = _assess(evidence, [suspect for suspect, _ in suspected], parameters)
    case = process.ProcessCase(
        evidence, parameters, findings, candidates, assessment.hidden if assessment else []
    )
    reasons = [reason for inspect in process.INSPECTORS for reason in inspect(case)]
    reasons.sort(key=lambda reason: _RANKS[reason.kind])
    is_profiled = bool(evidence.memory and evidence.memory.profiles)
    for reason in reasons:
        if reason.kind == "native leak" and assessment and OUTCOMES[reasons[0].kind].verdict == "leak":
            native = native_suspect(assessment.report, reason.figures["growth"], is_profiled)
            suspected.insert(_place_of(native, [suspect for suspect, _ in suspected]), (native, None))
    cleared = sorted(
        (each for each in candidates if each.lead.cause), key=lambda each: -bytes_gained(each.findings, 0)
    )
    memory = evidence.memory
    collected = list(zip(memory.times, memory.figures, strict=False)) if memory and memory.times else []
    suspects = [with_rate(suspect, seen) for suspect, _ in suspected]
    peaks = find_peaks(evidence.timeline, evidence.peak_heaps, collected, parameters)
    peaks = beyond_leaks(peaks, suspects, parameters)
    return Diagnosis(
        reasons=reasons,
        suspects=suspects,
        candidates=[candidate for _, candidate in suspected],
        set_aside=[
            as_set_aside(seen, each, cause)
            for each in cleared
            if (cause := each.lead.cause)
            and each.lead.reason.kind != "agent"
            and _has_grown(Case(evidence, each.lead.growth, parameters))
        ],
        cleared=cleared,
        memory=after_peaks(assessment.report, peaks) if assessment else None,
        peaks=peaks,
        observed=observed(evidence, parameters),
    )


def rank_processes(diagnoses: Sequence[Diagnosis], by_peaks: bool = True) -> list[tuple[int, bool]]:
    """The processes' positions, worst first, each with whether it is a bystander.

    A master or a short-lived helper proves nothing, and need not, beside a process that was seen at work.
    """
    is_unseen = [
        each.reason.kind in ("idle", "too few dumps", "one dump")
        and not (_may_have_grown(each) or each.peaks)
        for each in diagnoses
    ]
    is_bystander = [unseen and not all(is_unseen) for unseen in is_unseen]
    order = sorted(
        range(len(diagnoses)), key=lambda at: (is_bystander[at], *_severity(diagnoses[at])[: 2 + by_peaks])
    )
    return [(at, is_bystander[at]) for at in order]


def _may_have_grown(found: Diagnosis) -> bool:
    """A dump is declined where memory is short, so that worker may be the very one that leaks."""
    return any(
        reason.kind in ("two dumps", "growth after the last dump") or reason.figures.get("is_declined")
        for reason in found.reasons
    )


def _severity(found: Diagnosis) -> tuple[int, int, int]:
    highest = max((peak.rise_bytes for peak in found.peaks), default=0)
    return ("leak", "unknown", "none").index(found.verdict), _RANKS[found.reason.kind], -highest


def needing_survival(seen: Observations, parameters: Parameters = DEFAULTS) -> list[Growth]:
    """The growth for which `judge` wants a `Survival`."""
    rising = (growth for growth in find_growth(seen) if gain(growth.amounts, seen.recent) > 0)
    return [growth for growth in rising if Case(ProcessEvidence(seen), growth, parameters).matters]


def _has_grown(case: Case) -> bool:
    """A single new object, such as an open file, is not worth a line in the answer."""
    gained = gain(case.growth.used_bytes)
    return case.weight(0, -1) >= 1 and (gain(case.growth.amounts) > 1 or gained >= case.plain_bytes)


def _assess(evidence: ProcessEvidence, suspects: list[Suspect], parameters: Parameters) -> Assessment | None:
    if not evidence.memory:
        return None
    leaks = [each for each in suspects if each.trend == "steady"]
    memory = replace(
        evidence.memory,
        leaked_bytes=sum(map(_gained, leaks)) if leaks else None,
        leaked_at={site.site for each in leaks for site in each.sites},
    )
    return assess(memory, evidence.timeline.ledgers, parameters)


def _place_of(native: Suspect, suspects: list[Suspect]) -> int:
    """Native memory leads only if it gains more than all leaks of Ruby objects."""
    leaks = [each for each in suspects if each.trend == "steady"]
    return 0 if _gained(native) > sum(map(_gained, leaks)) else len(leaks)


def _gained(suspect: Suspect) -> int:
    return (suspect.bytes[-1] or 0) - (suspect.bytes[0] or 0)
