"""What speaks for or against a leak in a process as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass

from heapgraph.diagnosis.evidence import (
    DUMPS_FOR_A_VERDICT,
    ProcessEvidence,
    growing_containers,
    rss_gain,
    traffic_since,
)
from heapgraph.diagnosis.growth.candidates import Candidate
from heapgraph.diagnosis.growth.finding import Finding
from heapgraph.diagnosis.growth.observations import gain
from heapgraph.diagnosis.memory import ledger
from heapgraph.diagnosis.memory.causes import LineGrowth
from heapgraph.diagnosis.parameters import Parameters, is_most
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.trend import differences

# Reasons for a doubt that point to an end of the growth.
_BOUNDED = (
    *("under a limit", "may evict", "filled once", "uneven first use", "methods in a burst", "few and fewer"),
    *("slowed live", "slowing"),
)


@dataclass(frozen=True)
class ProcessCase:
    evidence: ProcessEvidence
    parameters: Parameters
    findings: list[Finding]
    candidates: list[Candidate]  # worst first
    hidden: list[LineGrowth]  # the ledger's lines in which a leak could hide from the dumps

    @property
    def suspects(self) -> list[Finding]:
        return [each.lead for each in self.candidates if each.lead.trend]


def input_faults(case: ProcessCase) -> Iterator[Reason]:
    for dump in case.evidence.heap.dumps:
        if dump.is_partial:
            yield Reason("partial dump", dump=dump.name)
        if dump.has_lost_records:
            yield Reason("lost records", dump=dump.name)
    if case.evidence.leaking_order:
        yield Reason("other order", names=case.evidence.leaking_order)


def coverage(case: ProcessCase) -> Iterator[Reason]:
    """A process that died, or that gave too few dumps, was not fully seen."""
    timeline, dumps = case.evidence.timeline, len(case.evidence.heap.dumps)
    rss = next((each.rss_bytes for each in reversed(timeline.readings) if each.rss_bytes), None)
    if timeline.ending == "killed":
        yield Reason("killed", seconds=timeline.seconds, rss_bytes=rss, dumps=dumps)
    is_cut_short = (
        timeline.ending != "running" or timeline.is_watched or timeline.has_notice("no dump") or not dumps
    )
    if dumps < DUMPS_FOR_A_VERDICT and is_cut_short:
        has_exited, is_declined = timeline.ending == "exited", timeline.has_notice("no dump")
        yield Reason("too few dumps", dumps=dumps, has_exited=has_exited, is_declined=is_declined)
    if dumps == 1:
        yield Reason("one dump")


def idleness(case: ProcessCase) -> Iterator[Reason]:
    """A process that does nothing leaks nothing, and that is no sign of health."""
    evidence, seen = case.evidence, case.evidence.heap
    if len(seen.dumps) < 2 or not seen.work or not (objects := seen.dumps[-1].objects):
        return
    needed = case.parameters.min_work_share * objects
    if traffic_since(evidence, 0, case.parameters) < needed:
        yield Reason("idle", work=gain(seen.work), has_ceased=False)
    # When the traffic ends, so does a leak's growth. The latest intervals need half of their share.
    elif 2 * traffic_since(evidence, seen.recent, case.parameters) < needed * seen.span / (
        len(seen.dumps) - 1
    ):
        yield Reason("idle", work=gain(seen.work, seen.recent), has_ceased=True)


def suspects(case: ProcessCase) -> Iterator[Reason]:
    seen = case.evidence.heap
    for finding in case.suspects if len(seen.dumps) > 1 else []:
        reason = finding.reason
        if reason.kind == "rose in bursts" or (reason.kind == "rose live" and reason.figures["is_searched"]):
            yield Reason("confirmed leak", cause=reason)
        elif finding.trend == "steady":
            yield Reason(
                "leak", cause=reason, dumps=len(seen.dumps), steps=differences(finding.growth.amounts)
            )
        elif len(seen.dumps) == 2:
            yield Reason("two dumps")
        elif reason.kind in _BOUNDED:
            yield Reason("bounded growth", cause=reason)
        elif gain(finding.growth.used_bytes) >= case.parameters.heap_noise(seen.dumps[-1].used_bytes):
            yield Reason("unsettled growth", cause=reason)
        else:
            yield Reason("slight growth", cause=reason)


def unreachable_growth(case: ProcessCase) -> Iterator[Reason]:
    """Garbage is unreachable too, but is not the same from one dump to the next."""
    for finding in case.findings:
        survival = finding.survival
        is_lasting = survival is not None and is_most(survival.kept[-1], survival.held[-2])
        if finding.growth.entry.start == "unreachable" and finding.trend in ("steady", "grew") and is_lasting:
            yield Reason("unreachable growth")


def diffuse_growth(case: ProcessCase) -> Iterator[Reason]:
    """Four hundred buffers that each gain a little are too slight one by one, but not together."""
    used = [dump.used_bytes for dump in case.evidence.heap.dumps[-DUMPS_FOR_A_VERDICT:]]
    if len(used) < 2:
        return
    weighed = [
        finding for each in case.candidates if each.lead.cause != "slight" for finding in each.findings
    ]
    explained = [
        sum(max(differences(finding.growth.used_bytes)[at], 0) for finding in weighed)
        for at in range(1 - len(used), 0)
    ]
    noise = case.parameters.heap_noise(used[-1])
    rest = [
        0 if is_most(known, step) else step for step, known in zip(differences(used), explained, strict=True)
    ]
    is_leap = rest[-1] >= case.parameters.notable_factor * max(noise, case.parameters.ledger_noise_bytes)
    if min(rest) >= noise or is_leap:
        yield Reason("diffuse growth")


def outside_the_heap(case: ProcessCase) -> Iterator[Reason]:
    for growth in case.hidden:
        if growth.line == ledger.NATIVE and growth.trend == "steady":
            yield Reason("native leak", growth=growth)
        elif growth.trend == "slowing":
            yield Reason("slowing outside the heap", growth=growth)
        else:
            yield Reason("growth outside the heap", growth=growth)


def after_the_last_dump(case: ProcessCase) -> Iterator[Reason]:
    """A hunt that is interrupted, or whose last dump is declined or not loaded, has only readings for the rest."""
    timeline, since = case.evidence.timeline, max(case.evidence.heap.times or [0])
    rss = rss_gain(timeline, since, case.parameters)
    containers = growing_containers(timeline, since, case.parameters)
    if rss or containers:
        yield Reason("growth after the last dump", rss_bytes=rss, containers=containers)


def no_growth(case: ProcessCase) -> Iterator[Reason]:
    """The fallback reason: it always applies, and every other reason outranks it."""
    dumps = case.evidence.heap.dumps
    if len(dumps) > 1:
        yield Reason(
            "no growth" if len(dumps) > 2 else "no growth in one interval",
            objects=case.parameters.many_objects,
            bytes=case.parameters.heap_share * dumps[-1].used_bytes,
        )


INSPECTORS = (
    input_faults,
    coverage,
    idleness,
    suspects,
    unreachable_growth,
    diffuse_growth,
    outside_the_heap,
    after_the_last_dump,
    no_growth,
)
