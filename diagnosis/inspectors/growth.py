"""From one growth and its evidence to a trend, or to a cause for setting it aside."""

from collections.abc import Callable

from heapgraph.diagnosis.growth.finding import Finding
from heapgraph.diagnosis.inspectors import dumps, sizes
from heapgraph.diagnosis.inspectors.case import Case
from heapgraph.diagnosis.reasons import Reason
from heapgraph.diagnosis.report import Cause, Trend

# The first reason wins. Sizes over time come before dumps, since they see more.
INSPECTORS: tuple[Callable[[Case], Reason | None], ...] = (
    dumps.agents_own,
    sizes.follows_traffic,
    sizes.bounded,
    sizes.rising,
    sizes.paused,
    sizes.level,
    sizes.slowed,
    dumps.stopped,
    dumps.slight,
    dumps.late_and_few,
    dumps.dump_text,
    dumps.in_flight,
    dumps.fixed_bound,
    dumps.reparented,
    dumps.long_rise,
    dumps.some_stay,
    dumps.larger_copies,
    dumps.turnover,
    dumps.first_use,
    dumps.methods_in_a_burst,
    dumps.under_a_limit,
    dumps.filled_once,
    dumps.few_and_fewer,
    dumps.no_identity,
    dumps.rate,
)
_KINDS_BY_TREND: dict[Trend, tuple[str, ...]] = {
    "steady": (
        *("rose live", "rose in bursts", "rose despite removals", "backlog"),
        *("rose in every interval", "steady"),
    ),
    "grew": (
        *(
            "under a limit",
            "may evict",
            "filled once",
            "uneven first use",
            "methods in a burst",
            "few and fewer",
        ),
        *("paused", "rose with turnover", "some stay", "larger copies", "no identity", "one interval"),
        *("faint", "was larger"),
    ),
    "slowing": ("slowed live", "slowing"),
    "started": ("started",),
}
_KINDS_BY_CAUSE: dict[Cause, tuple[str, ...]] = {
    "turnover": (
        *("follows traffic", "moves in a range", "in flight"),
        *("rewritten", "thinly spread", "replaced", "released"),
    ),
    "limit": ("filled up", "fixed length", "one for each owner"),
    "warm-up": ("first use",),
    "stopped": ("levelled off", "stopped"),
    "changed hands": ("reparented",),
    "side effect": ("dump text", "agent"),
    "slight": ("slight", "late and few"),
}
_TRENDS = {kind: trend for trend, kinds in _KINDS_BY_TREND.items() for kind in kinds}
_CAUSES = {kind: cause for cause, kinds in _KINDS_BY_CAUSE.items() for kind in kinds}


def weigh(case: Case) -> Finding:
    reason = next(reason for inspect in INSPECTORS if (reason := inspect(case)))
    limit = "{name} = {value:,}".format(**reason.figures) if reason.kind == "under a limit" else None
    trend, cause = _TRENDS.get(reason.kind), _CAUSES.get(reason.kind)
    return Finding(case.growth, case.survival, reason, trend, cause, case.trend.pace, limit, case.track)
