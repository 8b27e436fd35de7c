"""Checks the fields of a record that was read from a file. Each raises TypeError or ValueError for a damaged one."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_LAST_MOMENT = 1e10  # seconds; later dates cannot be printed everywhere


def typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def optional(value: Any, convert: Callable[[Any], T]) -> T | None:
    return None if value is None else convert(value)


def texts(values: Any) -> list[str]:
    return [str(value) for value in typed(values, list)]


def count(value: Any) -> int:
    if not 0 <= typed(value, int) < 1 << 63:
        raise ValueError
    return int(value)


def moment(value: Any) -> float:
    if not abs(value) < _LAST_MOMENT:
        raise ValueError
    return float(value)
