"""What the commands for live processes share."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from heapgraph.cli.durations import parse_duration

Target = Annotated[
    str, typer.Argument(metavar="PID", help="A pid from `heapgraph ps`, or rbkit://HOST[:PORT[:PORT]].")
]
InProcess = Annotated[
    bool,
    typer.Option(
        "--in-process",
        help="Dump without forking. The application's threads stop meanwhile.",
    ),
]
Via = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Reach the process or the recording through this, such as 'ssh HOST' or 'docker exec -i NAME'.",
    ),
]
Attach = Annotated[
    bool,
    typer.Option(
        "--attach", help="Load the agent into a running CRuby that lacks it. Needs the right to ptrace."
    ),
]
Redact = Annotated[
    bool | None,
    typer.Option(
        "--redact/--no-redact",
        help="Leave string values out of dumps, and arguments out of command lines. Also HEAPGRAPH_REDACT.",
    ),
]
AllowCrash = Annotated[
    bool, typer.Option("--allow-crash", help="Send the rbkit commands that crash Ruby 2.7 and later.")
]


def duration_option(flag: str, explanation: str) -> Any:
    return typer.Option(flag, parser=parse_duration, metavar="TIME", help=explanation)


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
