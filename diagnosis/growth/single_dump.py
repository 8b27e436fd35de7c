"""One dump shows no growth. Its suspects are the places where memory piles up."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from heapgraph.diagnosis.growth.finding import growth_in_count, growth_in_size
from heapgraph.diagnosis.growth.joining import join
from heapgraph.diagnosis.growth.observations import Observations
from heapgraph.diagnosis.growth.suspects import as_suspect
from heapgraph.diagnosis.growth.verdict import Diagnosis, Judgement
from heapgraph.diagnosis.growth.weighing import Finding

ONE_DUMP = Judgement(
    "unknown",
    "low",
    "One dump shows what is large, not what grows.",
    "Take two more dumps of the same process, with work in between, and give all three.",
)


class Pile(NamedTuple):
    grows_by: Literal["number", "size"]
    is_arriving: bool


def describe_piles(seen: Observations, piles: Mapping[str, Pile]) -> Diagnosis:
    """`piles` go by the key of their owner path."""
    findings = []
    for path in seen.paths:
        if pile := piles.get(path.key):
            growth = (
                growth_in_count(seen, path) if pile.grows_by == "number" else growth_in_size(seen, path, {})
            )
            if growth:
                findings.append(Finding(growth, None, "", "arriving" if pile.is_arriving else "large"))
    found = [(each, each.lead.trend) for each in join(seen, findings) if each.lead.trend]
    suspects = [as_suspect(seen, each, trend, all_gained=0) for each, trend in found]
    return Diagnosis(ONE_DUMP, suspects, [each for each, _ in found], [])
