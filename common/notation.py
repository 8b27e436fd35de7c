"""The one way a path is written: `Registry::CACHE["user:42"] → Session @payload → String`."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

ARROW = " → "
CLASS_EDGE = ".class"
KEY_EDGE = "(key)"
SUPERCLASS_EDGE = "(superclass)"
ANY_ELEMENT = "[*]"
TRACER = "(allocation tracer)"  # the class name of the table in which Ruby keeps the sites
UNREACHABLE = "(unreachable)"
QUOTED = r'"(?:\\.|[^"\\])*"'
# An arrow inside a quoted key or a folded repeat does not end a step.
_STEP = re.compile(rf"(?:{QUOTED}|\((?:[^()]|\([^()]*\))*\) ×|(?!{ARROW}).)+", re.DOTALL)
_KEY_CHARACTERS = 40
_MIN_REPEATS = 3
_MAX_CYCLE_LENGTH = 4


class Hop(NamedTuple):
    label: str
    via: str | None = None  # the name of the edge that leads here
    is_root: bool = False
    is_container: bool = False
    is_storage: bool = False
    skipped: int = 0  # steps of a long chain that are left out before this one


def key_name(key: str | None, is_symbol: bool) -> str:
    """The name of the edge to a hash's value. `key` is None where it is redacted or unknown."""
    if key is None:
        return "[…]"
    text = key if len(key) <= _KEY_CHARACTERS else key[:_KEY_CHARACTERS] + "…"
    quoted = json.dumps(text, ensure_ascii=False)
    if is_symbol:
        return f"[:{text if text.isidentifier() else quoted}]"
    return f"[{quoted}]"


def path_text(hops: Sequence[Hop]) -> str:
    hops = _from_thread(_visible(hops))
    parts: list[str] = []
    named = False  # whether the last part ends in an edge's name
    for hop, following in zip(hops, [*hops[1:], None], strict=True):
        via = following.via if following and not following.skipped else None
        if hop.skipped:
            parts.append(f"({hop.skipped:,} more steps)")
        if via and via.startswith("[") and hop.is_container and named:
            parts[-1] += via
        elif via and via.startswith("$") and hop.is_root:
            parts.append(via)
        else:
            parts.append(hop.label + edge_text(via))
        named = via is not None and via != KEY_EDGE
    return ARROW.join(_fold_repeats(parts))


def split_path(path: str) -> list[str]:
    steps, at = [], 0
    while match := _STEP.match(path, at):
        steps.append(match[0])
        at = match.end() + len(ARROW)
    return steps or [path]


def of_length(length: int | None, class_name: str = "") -> str:
    """Follows a name: "Hash of 1,500", "String of 80 bytes"."""
    return f" of {length:,}{length_unit(class_name)}" if length else ""


def length_unit(class_name: str) -> str:
    return " bytes" if class_name in ("String", "Symbol") else ""


def edge_text(via: str | None) -> str:
    if via is None:
        return ""
    return via if via.startswith(("::", "[", ".")) else f" {via}"


def _visible(hops: Sequence[Hop]) -> list[Hop]:
    """Leave out storage. A variable in it belongs to the visible owner; a position in it does not."""
    shown: list[Hop] = []
    skipped = 0
    for index, hop in enumerate(hops):
        skipped += hop.skipped
        if hop.is_storage and 0 < index < len(hops) - 1:
            continue
        before = hops[index - 1]
        is_position = index > 1 and before.is_storage and before.is_container
        shown.append(hop._replace(via=None if is_position else hop.via, skipped=skipped))
        skipped = 0
    return shown


def _from_thread(hops: list[Hop]) -> list[Hop]:
    """How the VM holds its threads is of no use to the reader."""
    if hops and hops[0].is_root:
        for index, hop in enumerate(hops[1:-1][:2], 1):
            if hop.via is not None or hop.label not in ("Ractor", "Thread"):
                break
            if hop.label == "Thread":
                return hops[index:]
    return hops


def _fold_repeats(parts: list[str]) -> list[str]:
    folded = []
    at = 0
    while at < len(parts):
        for period in range(1, _MAX_CYCLE_LENGTH + 1):
            cycle = parts[at : at + period]
            repeats = 1
            while parts[at + repeats * period : at + (repeats + 1) * period] == cycle:
                repeats += 1
            if repeats >= _MIN_REPEATS:
                folded.append(f"({ARROW.join(cycle)}) ×{repeats}")
                at += repeats * period
                break
        else:
            folded.append(parts[at])
            at += 1
    return folded
