"""Reads the `3.json.followed` file, in which a released hunt stored its suspects' sizes and stacks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heapgraph.common.frames import Stack
from heapgraph.common.sidecars import sidecar_path

SUFFIX = ".followed"
FORMAT = 1


@dataclass(frozen=True)
class SizeSeries:
    """One suspect. The three series have a figure for each reading, and are empty if its holders have no size."""

    fingerprint: str
    is_whole: bool  # the sizes are of all its holders, and no new ones appeared between the dumps
    seconds: list[int]
    work: list[int]  # the objects that the process allocated, since the first reading
    sizes: list[int]  # entries of the holders together, or bytes of strings
    stacks: list[Stack]  # most objects first


def followed_path(dump: Path) -> Path:
    return sidecar_path(dump).with_suffix(SUFFIX)


def followed_of(dump: Path) -> Path | None:
    path = followed_path(dump)
    return path if path.is_file() else None


def decode(content: bytes, dump_time: object) -> list[SizeSeries]:
    """Raises ValueError, whose text completes "The file ..."."""
    try:
        record = json.loads(content)
        if record["format"] != FORMAT:
            fault = "comes from a newer heapgraph"
        elif record["dump_time"] != dump_time:
            fault = "belongs to another dump"
        else:
            return [*map(_followed, record["followed"])]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        fault = "is damaged"
    raise ValueError(fault)


def _followed(item: dict[str, Any]) -> SizeSeries:
    readings = list(zip(item["seconds"], item["work"], item["sizes"], strict=True))
    if item["work"] != sorted(item["work"]):
        raise ValueError
    return SizeSeries(
        str(item["fingerprint"]),
        item["is_whole"] is True,
        [_count(seconds) for seconds, _, _ in readings],
        [_count(work) for _, work, _ in readings],
        [_count(size) for _, _, size in readings],
        [Stack(_count(each["objects"]), [*map(str, each["frames"])]) for each in item["stacks"]],
    )


def _count(value: Any) -> int:
    if not 0 <= (count := int(value)) < 1 << 63:
        raise ValueError
    return count
