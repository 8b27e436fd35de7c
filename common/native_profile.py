"""The file beside a dump that lists what C code had from malloc. `hunt --native` writes it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

FORMAT = 1
SAMPLING_BYTES = 1 << 16  # the profiler samples one block for about this many bytes that are allocated

# Whose C code it is: Ruby's own with its standard library, or an extension. Or it is called through Fiddle or FFI.
NativeOrigin = Literal["ruby", "gem", "application", "ffi"]


class NativeSample(NamedTuple):
    time: float  # of the allocation, in seconds since 1970
    bytes: int  # that the block stands for


@dataclass(frozen=True)
class NativeStack:
    """A call stack that ends in malloc."""

    gem: str | None  # the outermost extension on the way
    library: str  # of `function`
    function: str | None  # the nearest to malloc that has a name; None only in a file without a format
    offset: int  # of its call in the library
    line: str | None  # file:line, if the library has debug information
    frames: list[str]  # of C, from the function that Ruby called; outermost first
    blocks: int  # live, and estimated from samples, as are the bytes
    bytes: int
    origin: NativeOrigin | None = None
    is_from_ruby: bool = False  # Ruby's own code asked for the memory, so it may be an object's
    # The rest needs frames.c in the process.
    method: str | None = None  # the Ruby method that the C code implements
    release: str | None = None  # a method of the same class, such as `close`
    ruby_frames: list[str] = field(default_factory=list)  # "file:line:in method", innermost first
    samples: list[NativeSample] = field(default_factory=list)


@dataclass(frozen=True)
class NativeProfile:
    stacks: list[NativeStack]
    time: float | None = (
        None  # of the collection before the dump; later blocks may be garbage, and are left out
    )
    format: int = FORMAT
    padding_bytes: int = 0  # that jemalloc has added to the blocks that it sampled


def profile_path(dump: Path) -> Path:
    return dump.with_name(f"{dump.name}.native")


def encode(profile: NativeProfile) -> bytes:
    return msgspec.json.encode(profile)


def read_profile(dump: Path) -> NativeProfile | None:
    """None if there is none that can be read. The first release wrote a bare list of stacks."""
    try:
        found = msgspec.convert(
            json.loads(profile_path(dump).read_bytes()), NativeProfile | list[NativeStack]
        )
    except (OSError, ValueError, msgspec.ValidationError):
        return None
    profile: NativeProfile = NativeProfile(found) if isinstance(found, list) else found
    return profile if profile.format <= FORMAT else None
