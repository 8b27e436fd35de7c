"""The sizes and stacks of a hunt's suspects, and the `3.json.followed` file in which hunts once stored them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from heapgraph.common.sidecars import sidecar_path

SUFFIX = ".followed"
FORMAT = 1


@dataclass(frozen=True)
class Stack:
    """A call stack that added to a holder."""

    objects: int  # how many of the sampled additions it made, of those that were still held at the end
    frames: list[str]  # "file:line:in method", innermost first


@dataclass(frozen=True)
class Followed:
    """One suspect. The three series have a figure for each reading, and are empty if its holders have no size."""

    fingerprint: str
    is_whole: bool  # the sizes are of all its holders, and no new ones appeared between the dumps
    seconds: list[int]
    work: list[int]  # the objects that the process allocated, since the first reading
    sizes: list[int]  # entries of the holders together, or bytes of strings
    stacks: list[Stack]  # most objects first


class RouteStep(NamedTuple):
    name: str  # of the reference, as in a path; empty if it has none that lasts
    class_name: str


class Route(NamedTuple):
    """The way to a holder in a running process, from an object that stays where it is."""

    address: int  # 0 stands for the global variables
    class_name: str
    steps: list[RouteStep]


def followed_path(dump: Path) -> Path:
    return sidecar_path(dump).with_suffix(SUFFIX)


def followed_of(dump: Path) -> Path | None:
    path = followed_path(dump)
    return path if path.is_file() else None


def decode(content: bytes, dump_time: object) -> list[Followed]:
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


def _followed(item: dict[str, Any]) -> Followed:
    readings = list(zip(item["seconds"], item["work"], item["sizes"], strict=True))
    if item["work"] != sorted(item["work"]):
        raise ValueError
    return Followed(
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
