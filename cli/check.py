"""`--check` and its budgets, for the commands that give a verdict."""

from pathlib import Path
from typing import Annotated, NamedTuple, Self

import typer

from heapgraph import DumpError, LeakReport, over_budget, read_accepted
from heapgraph.cli.options import LEAK_FOUND
from heapgraph.common.progress import Progress
from heapgraph.common.sizes import parse_size, size

CheckFlag = Annotated[
    bool, typer.Option("--check", help="Exit with 3 on a leak, and with 1 if nothing was proved.")
]
AllowGrowth = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="Let leaks of up to this much per interval pass. Implies --check."),
]
Accept = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Let the leaks with the fingerprints in it pass. Implies --check."),
]
MaxRss = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="Exit with 3 if RSS passes this, as at a peak. Implies --check."),
]


class Budget(NamedTuple):
    allowed_growth: int
    accepted: set[str]
    max_rss: int | None

    @classmethod
    def from_flags(
        cls, check: bool, allow_growth: str | None, accept: Path | None, max_rss: str | None
    ) -> Self | None:
        """None if no check is wanted."""
        if not (check or allow_growth or accept or max_rss):
            return None
        return cls(
            parse_size(allow_growth, "--allow-growth") if allow_growth else 0,
            read_accepted(accept) if accept else set(),
            parse_size(max_rss, "--max-rss") if max_rss else None,
        )

    @property
    def excuses_leaks(self) -> bool:
        return bool(self.allowed_growth or self.accepted)

    def enforce(self, report: LeakReport, progress: Progress) -> None:
        """Each process has the whole budget."""
        if failing := over_budget(report, self.allowed_growth, self.accepted):
            progress.note("The check fails. To accept a leak, add its line to a file and pass --accept FILE:")
            for entry in dict.fromkeys(f"{suspect.fingerprint}  # {suspect.path}" for suspect in failing):
                progress.note(entry)
            raise typer.Exit(LEAK_FOUND)
        if self.max_rss is not None:
            _enforce_rss(report, self.max_rss, progress)
        judged = [each.leaks for each in report.processes if not each.is_bystander] or [report]
        for each in judged:
            if each.proves_nothing:
                raise DumpError(f"The check proved nothing, so it cannot pass. {each.reason}", each.advice)
            if each.ending == "killed":
                raise DumpError(
                    "The process was killed, so the check cannot pass, though its leaks are excused.",
                    "Find out what killed it. If it was lack of memory, fix a leak or raise the limit.",
                )
        for each in judged:
            if each.verdict == "unknown":
                progress.warn(f"The check passes, with a doubt. {each.reason}")
        if any(each.verdict == "leak" for each in judged):
            progress.note("The check passes: every leak is accepted or within the allowed growth.")


def _enforce_rss(report: LeakReport, max_rss: int, progress: Progress) -> None:
    seen = [each.leaks.highest_rss_bytes or 0 for each in report.processes] or [report.highest_rss_bytes or 0]
    if not max(seen):
        raise DumpError("RSS was not seen, so --max-rss cannot pass.", "Give the folder of a hunt on Linux.")
    if max(seen) > max_rss:
        progress.note(f"The check fails: RSS reached {size(max(seen))}, and --max-rss is {size(max_rss)}.")
        raise typer.Exit(LEAK_FOUND)
