"""Decides whether a verdict should fail a build."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from heapgraph.common.errors import UsageError
from heapgraph.diagnosis.rates import HOUR
from heapgraph.diagnosis.report import LeakReport, Suspect

_FINGERPRINT = re.compile(r"[0-9a-f]{16}")


def over_budget(report: LeakReport, allowed_growth: int = 0, accepted: Collection[str] = ()) -> list[Suspect]:
    """The leaks that are not accepted, if together they grow by more than the allowed bytes per interval."""
    if report.processes:  # each has the whole budget
        return [
            leak for each in report.processes for leak in over_budget(each.leaks, allowed_growth, accepted)
        ]
    if report.verdict != "leak":
        return []
    leaks = [each for each in report.suspects if each.trend == "steady" and each.fingerprint not in accepted]
    return leaks if not allowed_growth or _growth_per_interval(report, leaks) > allowed_growth else []


def _growth_per_interval(report: LeakReport, leaks: list[Suspect]) -> float:
    if report.observed and (seconds := report.observed.interval_seconds):
        return sum(each.bytes_per_hour or 0 for each in leaks) * seconds / HOUR
    return sum((each.bytes[-1] or 0) - (each.bytes[0] or 0) for each in leaks) / max(len(report.dumps) - 1, 1)


def read_accepted(path: str | os.PathLike[str]) -> set[str]:
    """One fingerprint on each line; `#` starts a comment."""
    try:
        lines = Path(path).read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise UsageError(
            f"Cannot read {path}: {error.strerror}.",
            "Check the path. To accept nothing yet, create an empty file.",
        ) from None
    entries = [line.partition("#")[0].strip().lower() for line in lines]
    for number, entry in enumerate(entries, 1):
        if entry and not _FINGERPRINT.fullmatch(entry):
            raise UsageError(
                f"Line {number} of {path} is not a fingerprint.",
                "Copy the line that `leaks --check` prints: 16 hex digits, then any comment after a #.",
            )
    return set(filter(None, entries))
