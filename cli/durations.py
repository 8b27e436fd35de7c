"""Times as people type them."""

import re
from contextlib import suppress

import typer

_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}


def parse_duration(text: str | float) -> float:
    """In seconds."""
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?)(ms|s|m|h|)", str(text))):
        raise typer.BadParameter(f"{text} is not a time such as 250ms, 30s, 5m or 1h.")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


def parse_timeout(text: str | float) -> float:
    """Also any plain number of seconds: a timeout goes to Neo4j, so it may be longer than `time.sleep` allows."""
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text)
    return parse_duration(text)
