"""Numbers and text from a dump, made fit to show."""

import json
import re
from collections.abc import Callable, Sequence

from heapgraph.common.notation import ARROW
from heapgraph.common.sizes import signed_size as signed_size
from heapgraph.common.sizes import size as size

# Control characters, and those that reorder text or end a line.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def safe(text: object) -> str:
    """Text that cannot steer a terminal or break a line."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def quoted(value: str, most: int = 79) -> str:
    """Loading keeps 80 characters of a string, so one of that length may have been cut already."""
    return safe(json.dumps(value[:most], ensure_ascii=False)) + ("…" if len(value) > most else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' if count != 1 else ''}"


def size_in_objects(amount: int, objects: int) -> str:
    return f"{size(amount)} in {plural(objects, 'object')}"


def series_words(values: Sequence[int | None], show: Callable[[int], str]) -> str:
    shown = ["few" if value is None else show(value) for value in values]
    return ARROW.join(shown if len(shown) <= 6 else [*shown[:2], "…", *shown[-3:]])


def sample_address(address: str | None, among: int) -> str:
    return f"{'such as ' if among > 1 else ''}{address}" if address else ""


def short_site(site: str) -> str:
    """A gem's file from the gem's folder on, as Ruby's backtraces are usually read."""
    return re.sub(r"^.*/gems/(?=[^/]+/)", "", site)


def counted(count: int, label: str) -> str:
    return label if count == 1 else f"{count:,} × {label}"


def hidden(steps: int) -> str:
    return f"{steps:,} hidden" if steps else ""
