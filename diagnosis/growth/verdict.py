"""From the observations to the verdict, with how sure it is and what would settle it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from heapgraph.common.survival import Survival
from heapgraph.diagnosis.growth.finding import Growth, find_growth
from heapgraph.diagnosis.growth.joining import Candidate, join
from heapgraph.diagnosis.growth.model import Model, is_most
from heapgraph.diagnosis.growth.observations import Observations, gain, steps_of
from heapgraph.diagnosis.growth.suspects import as_set_aside, as_suspect, bytes_gained
from heapgraph.diagnosis.growth.weighing import Finding, matters, weigh, weight
from heapgraph.diagnosis.report import SetAside, Suspect, Verdict

_ANOTHER_DUMP = "Take another dump after as much work again, and add it."
_DOUBTS = {
    "grew": "Something grew, but these dumps cannot tell whether it will stop.",
    "slowing": "Something still grows, but more slowly: a cache filling up, or a leak with less traffic.",
    "started": "Something began to grow only lately.",
}


class Judgement(NamedTuple):
    verdict: Verdict
    confidence: Literal["high", "medium", "low"]
    reason: str
    advice: str


@dataclass(frozen=True)
class Diagnosis:
    judgement: Judgement
    suspects: list[Suspect]
    candidates: list[Candidate]  # one for each suspect
    set_aside: list[SetAside]


def worth_following(seen: Observations, model: Model) -> list[Growth]:
    """The growth for which `diagnose` wants a `Survival`."""
    rising = (growth for growth in find_growth(seen) if gain(growth.amounts, seen.recent) > 0)
    return [growth for growth in rising if matters(seen, growth, model)]


def diagnose(seen: Observations, survivals: Mapping[str, Survival], model: Model) -> Diagnosis:
    """For two dumps or more of one process. `survivals` go by the name of a growth, and may lack any."""
    findings = [weigh(seen, growth, survivals.get(growth.name), model) for growth in find_growth(seen)]
    findings = [each for each in findings if each.has_lasting_holders or not each.growth.needs_survivors]
    candidates = join(seen, [each for each in findings if each.growth.entry.start != "unreachable"])
    all_gained = sum(bytes_gained(each.findings, seen.recent) for each in candidates)
    suspected = [(each, each.lead.trend) for each in candidates if each.lead.trend]
    suspects = [as_suspect(seen, each, trend, all_gained) for each, trend in suspected]
    set_aside = [
        as_set_aside(seen, each, each.lead.cause, all_gained)
        for each in sorted(candidates, key=lambda each: -bytes_gained(each.findings, 0))
        if each.lead.cause and _is_worth_telling(seen, each.lead.growth, model)
    ]
    if suspects:
        judgement = _on_suspects(seen, suspects[0])
    elif any(map(_outlives_collections, findings)):
        judgement = Judgement(
            "unknown",
            "low",
            "Objects pile up that no GC root in the dumps reaches, so their holder is missing from them.",
            "Take the dumps again, each after GC.start, and check that no line is lost on their way.",
        )
    else:
        judgement = _without_suspects(seen, candidates, model)
    return Diagnosis(judgement, suspects, [each for each, _ in suspected], set_aside)


def _is_worth_telling(seen: Observations, growth: Growth, model: Model) -> bool:
    """One new object, such as an open file, has not grown."""
    return weight(seen, growth, 0, -1, model) >= 1 and gain(growth.amounts) > 1


def _outlives_collections(finding: Finding) -> bool:
    """Garbage is unreachable too, but is not the same from one dump to the next."""
    survival = finding.survival
    is_lasting = survival is not None and is_most(survival.kept[-1], survival.held[-2])
    return finding.growth.entry.start == "unreachable" and finding.trend in ("steady", "grew") and is_lasting


def _on_suspects(seen: Observations, worst: Suspect) -> Judgement:
    dumps = len(seen.dumps)
    if worst.trend == "steady":
        steps = worst.evidence.steps if worst.evidence else []
        # By one object, as a stale slot on a stack may own one, a step has not shrunk.
        is_shrinking = any(before - after > 1 for before, after in pairwise(steps[-2:]))
        manner = "at a pace that varies as traffic does" if is_shrinking else "with no sign of levelling off"
        return Judgement(
            "leak",
            "high" if dumps > 3 else "medium",
            f"It keeps growing over {dumps} dumps, {manner}.",
            "A bounded cache that is still filling looks the same. If the holder has a limit, add a later dump.",
        )
    reason = (
        _DOUBTS[worst.trend]
        if dumps > 2
        else "Something grew, but one interval cannot tell a leak from warm-up."
    )
    return Judgement("unknown", "low", reason, _ANOTHER_DUMP)


def _without_suspects(seen: Observations, candidates: list[Candidate], model: Model) -> Judgement:
    used = [dump.used_bytes for dump in seen.dumps[-3:]]
    weighed = [each for each in candidates if each.lead.cause != "slight"]
    explained = [
        sum(max(steps_of(finding.growth.used_bytes)[at], 0) for each in weighed for finding in each.findings)
        for at in range(1 - len(used), 0)
    ]
    least = _wander(seen, model)
    if all(
        step >= least and not is_most(known, step)
        for step, known in zip(steps_of(used), explained, strict=True)
    ):
        return Judgement(
            "unknown",
            "low",
            "The heap as a whole keeps growing, but no single holder stands out.",
            "`heapgraph diff --by class` shows what grew. A later dump makes the growth stand out more.",
        )
    return Judgement(
        "none",
        "high" if len(seen.dumps) > 2 else "medium",
        f"No holder in the Ruby heap keeps what it gains, down to {model.many_objects} objects or "
        f"{model.heap_share * used[-1] / 1000:,.0f} KB. One with under "
        f"{max(dump.threshold_bytes for dump in seen.dumps) / 1000:,.0f} KB in all is not seen.",
        "If the process still grows, leave more work between the dumps.",
    )


def overstated(seen: Observations, suspects: list[Suspect], model: Model) -> list[str]:
    """A path's bytes also jump when it becomes the owner of what another path owned before."""
    heap_steps = steps_of([dump.used_bytes for dump in seen.dumps])
    warnings = []
    for suspect in suspects:
        steps = steps_of([size or 0 for size in suspect.bytes])
        for step, heap_step in zip(steps, heap_steps, strict=True):
            if step >= _wander(seen, model) and not is_most(max(heap_step, min(steps)), step):
                warnings.append(
                    f"The bytes of {suspect.class_name} grew more than the whole heap in use. Some may be spare "
                    "capacity or have had another owner before, so take that growth as an upper bound."
                )
                break
    return warnings


def _wander(seen: Observations, model: Model) -> float:
    """By how much the heap as a whole may move without meaning: many changes that are each too slight."""
    return model.many_objects * model.heap_share * seen.dumps[-1].used_bytes
