"""One dump shows no growth. Its suspects are the places where memory piles up."""

from collections.abc import Mapping

from heapgraph.diagnosis.evidence import AccumulationPoint
from heapgraph.diagnosis.growth.detection import growth_in_count, growth_in_size
from heapgraph.diagnosis.growth.finding import Finding
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.reasons import Reason


def accumulation_findings(
    seen: Observations, accumulation_points: Mapping[str, AccumulationPoint]
) -> list[Finding]:
    """`accumulation_points` go by the key of their owner path."""
    findings = []
    for path in seen.paths:
        if not (point := accumulation_points.get(path.key)):
            continue
        growth = growth_in_count(seen, path) if point.grows_by == "number" else growth_in_size(seen, path, {})
        if growth and point.is_arriving:
            findings.append(Finding(growth, None, Reason("arriving"), "arriving"))
        elif growth:
            findings.append(Finding(growth, None, Reason("large"), "large"))
    return findings
