"""One dump shows no growth. Its suspects are the places where memory piles up."""

from collections.abc import Mapping

from heapgraph.diagnosis.evidence import Pile
from heapgraph.diagnosis.growth.finding import growth_in_count, growth_in_size
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.growth.weighing import Finding
from heapgraph.diagnosis.reasons import Reason


def pile_findings(seen: Observations, piles: Mapping[str, Pile]) -> list[Finding]:
    """`piles` go by the key of their owner path."""
    findings = []
    for path in seen.paths:
        if not (pile := piles.get(path.key)):
            continue
        growth = growth_in_count(seen, path) if pile.grows_by == "number" else growth_in_size(seen, path, {})
        if growth and pile.is_arriving:
            findings.append(Finding(growth, None, Reason("arriving"), "arriving"))
        elif growth:
            findings.append(Finding(growth, None, Reason("large"), "large"))
    return findings
