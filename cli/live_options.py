"""What the commands for live processes share."""

import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

PANEL = "Live processes"
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}

Target = Annotated[
    str, typer.Argument(metavar="PID", help="A pid from `heapgraph ps`, or rbkit://HOST[:PORT[:PORT]].")
]
InProcess = Annotated[
    bool,
    typer.Option(
        "--in-process",
        help="Dump without forking. That sees the stacks of threads, but can stall them throughout.",
    ),
]
AllowCrash = Annotated[
    bool, typer.Option("--allow-crash", help="Send the rbkit commands that crash Ruby 2.7 and later.")
]


def duration_option(flag: str, explanation: str) -> Any:
    return typer.Option(flag, parser=_seconds, metavar="TIME", help=explanation)


def _seconds(text: str | float) -> float:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?)(ms|s|m|h|)", str(text))):
        raise typer.BadParameter(f"{text} is not a time such as 250ms, 30s, 5m or 1h.")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


@contextmanager
def cleaning_up_on_signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that the target is let go and no half file stays."""
    before = {
        number: signal.signal(number, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
