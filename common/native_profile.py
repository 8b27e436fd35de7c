"""The file beside a dump that lists what C code had from malloc. `hunt --native` writes it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class NativeStack:
    """A call stack that ends in malloc, from the C function that Ruby called."""

    gem: str | None  # the outermost extension on the way
    library: str  # of the function that calls malloc
    function: str | None  # None if no symbol covers it
    offset: int  # of the call in the library
    line: str | None  # file:line, if the library has debug information
    frames: list[str]  # outermost first
    blocks: int  # live, and estimated from samples, as are the bytes
    bytes: int


def profile_path(dump: Path) -> Path:
    return dump.with_name(f"{dump.name}.native")


def encode(stacks: list[NativeStack]) -> bytes:
    return json.dumps([asdict(stack) for stack in stacks]).encode()


def read_profile(dump: Path) -> list[NativeStack] | None:
    """None if there is none that can be read."""
    try:
        return [NativeStack(**stack) for stack in json.loads(profile_path(dump).read_bytes())]
    except (OSError, ValueError, TypeError):
        return None
