"""What inspectors give: a kind of reason, and the figures behind it. `wording` makes the sentences."""

from typing import Any, Literal

# Why objects cannot be recognised from one dump to the next.
NoIdentity = Literal["runtime", "compacted", "no tables"]

GrowthKind = Literal[
    # for a leak
    "rose live",
    "rose in bursts",
    "rose despite removals",
    "backlog",
    "rose in every interval",
    "steady",
    # for a doubt
    "under a limit",
    "may evict",
    "filled once",
    "uneven first use",
    "methods in a burst",
    "few and fewer",
    "slowed live",
    "slowing",
    "paused",
    "rose with turnover",
    "some stay",
    "larger copies",
    "no identity",
    "one interval",
    "faint",
    "was larger",
    "started",
    "arriving",
    "large",
    # against a leak
    "follows traffic",
    "filled up",
    "moves in a range",
    "levelled off",
    "stopped",
    "slight",
    "late and few",
    "dump text",
    "agent",
    "in flight",
    "fixed length",
    "one for each owner",
    "reparented",
    "rewritten",
    "thinly spread",
    "replaced",
    "released",
    "first use",
    "method names",
    "vm table",
    "weak",
    "beside a leak",
]

ProcessKind = Literal[
    "partial dump",
    "confirmed leak",
    "leak",
    "native leak",
    "lost records",
    "other order",
    "killed",
    "too few dumps",
    "one dump",
    "two dumps",
    "unsettled growth",
    "idle",
    "unreachable growth",
    "diffuse growth",
    "growth outside the heap",
    "growth after the last dump",
    "bounded growth",
    "slight growth",
    "slowing outside the heap",
    "no growth in one interval",
    "no growth",
]


class Reason:
    def __init__(self, kind: GrowthKind | ProcessKind, **figures: Any) -> None:
        self.kind, self.figures = kind, figures

    def __repr__(self) -> str:
        return f"Reason({self.kind!r}, {self.figures})"
