"""The entries of the catalogue, one TOML file each. docs/reference/remedies.md has the format."""

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from heapgraph.common.errors import UsageError

Origin = Literal["yours", "known", "holders"]
CONDITIONS = ("kind", "holder", "holds", "path", "site", "sample", "trend", "sign", "beside")
_TYPES = {"title": str, "why": str, "remedy": str, "source": str, "harmless": bool, "match": list}
_REQUIRED = ("why", "remedy", "match")
_HINT = "docs/reference/remedies.md shows what an entry looks like."


@dataclass(frozen=True)
class Entry:
    name: str
    origin: Origin
    title: str
    why: str
    remedy: str
    source: str | None
    is_harmless: bool
    matches: list[dict[str, re.Pattern[str]]]  # one of them must hold, with all its conditions


@functools.cache
def built_in() -> list[Entry]:
    origins: list[Origin] = ["known", "holders"]
    return [
        parse(path.stem, origin, path.read_text("utf-8"))
        for origin in origins
        for path in sorted(Path(__file__).with_name(origin).glob("*.toml"))
    ]


def parse(name: str, origin: Origin, text: str) -> Entry:
    try:
        fields = tomllib.loads(text)
        _check(fields)
        matches = [_conditions(match) for match in fields["match"]]
    except (ValueError, re.error) as error:
        raise UsageError(f"The remedy {name} is wrong: {error}.", _HINT) from None
    title, why, remedy = (" ".join(fields.get(key, name).split()) for key in ("title", "why", "remedy"))
    return Entry(
        name, origin, title, why, remedy, fields.get("source"), fields.get("harmless", False), matches
    )


def _check(fields: dict[str, Any]) -> None:
    for key, value in fields.items():
        if key not in _TYPES:
            raise ValueError(f"{key} is none of {', '.join(_TYPES)}")
        if not isinstance(value, _TYPES[key]):
            raise ValueError(f"{key} must be a {_TYPES[key].__name__}")
    if missing := [key for key in _REQUIRED if not fields.get(key)]:
        raise ValueError(f"it has no {' and no '.join(missing)}")


def _conditions(match: object) -> dict[str, re.Pattern[str]]:
    if not isinstance(match, dict):
        raise ValueError("each match must be a table, written [[match]]")
    for key, pattern in match.items():
        if key not in CONDITIONS or not isinstance(pattern, str):
            raise ValueError(f"a match takes a pattern for {', '.join(CONDITIONS)}, and {key} is not one")
    return {key: re.compile(pattern, re.MULTILINE) for key, pattern in match.items()}
