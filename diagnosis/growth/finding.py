"""One growth, with the trend and reason that the inspectors gave it."""

from dataclasses import dataclass

from heapgraph.common.survival import Survival
from heapgraph.common.timeline import Track
from heapgraph.diagnosis.growth.detection import Growth
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.report import Cause, Trend


@dataclass(frozen=True)
class Finding:
    """A finding has either a trend (a suspect) or a cause (set aside)."""

    growth: Growth
    survival: Survival | None
    reason: Reason
    trend: Trend | None = None
    cause: Cause | None = None
    pace: float | None = None
    limit: str | None = None
    track: Track | None = None

    @property
    def has_lasting_holders(self) -> bool:
        """A holder that is replaced by a longer copy looks new, but its new objects lie beside older ones."""
        survival = self.survival if self.growth.grows_by == "number" else None
        is_added_to = survival is not None and is_most(survival.appended, survival.arrivals[-1])
        return self.growth.gainers.are_lasting or is_added_to
