"""Sizes as people type and read them, and lengths of time."""

import re

from heapgraph.common.errors import UsageError

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
_UNITS = ("B", "KB", "MB", "GB", "TB")


def parse_size(text: str, flag: str, is_binary: bool = False) -> int:
    """`50KB` is 50,000 bytes and `2GiB` is 2 × 1024³. With `is_binary`, as in Java, so is `2G`."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise UsageError(f"{flag} {text} is not a size.", "Write it like 500KB or 2GB.")
    number, prefix, binary = match.groups()
    return int(
        float(number)
        * (1024 if binary or is_binary else 1000) ** ("kmgt".index(prefix.lower()) + 1 if prefix else 0)
    )


def size(amount: float) -> str:
    """In powers of 1,000, to three digits."""
    unit = 0
    while abs(amount) >= 999.5 and unit < len(_UNITS) - 1:
        amount, unit = amount / 1000, unit + 1
    return f"{amount:.{int(unit > 0 and abs(amount) < 99.95)}f} {_UNITS[unit]}"


def signed_size(amount: float) -> str:
    return f"+{size(amount)}" if amount >= 0 else size(amount)


def duration(seconds: float) -> str:
    """Such as "40 s", "9.5 minutes" or "31 hours"."""
    if seconds < 120:
        return f"{seconds:.{1 if seconds < 1 else 0}f} s"
    per_unit, unit = (
        (60, "minutes") if seconds < 7200 else (3600, "hours") if seconds < 72 * 3600 else (86_400, "days")
    )
    amount = seconds / per_unit
    return f"{round(amount, 1 if amount < 10 else None):,g} {unit}"
