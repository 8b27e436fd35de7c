"""Turns a profile's samples into the stacks of C code that is not Ruby's own."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import dropwhile, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from heapgraph.capture.native import jemalloc
from heapgraph.capture.native.symbols import Library
from heapgraph.common.native_profile import NativeStack
from heapgraph.common.origins import APPLICATION, RUBY, gem_of

# A library that defines one of these only passes requests on: jemalloc, the C library, C++'s `operator new`.
_ALLOCATORS = {"malloc", "_Znwm"}
# Ruby's functions that hand C code plain memory, and their helpers. Its other functions allocate for objects.
_RUBYS_MALLOC = re.compile(r"[mc]alloc|realloc|ruby_strdup|_zalloc|^st_|^rb_st_")
_MAX_RUBY_MALLOC_DEPTH = 5
_TRACER = "objspace.so"


class _Frame(NamedTuple):
    path: PurePosixPath
    library: Library
    address: int
    function: str | None

    @property
    def is_ruby(self) -> bool:
        return "ruby_xmalloc" in self.library.names

    @property
    def is_extension(self) -> bool:
        return f"Init_{self.path.stem}" in self.library.names

    @property
    def label(self) -> str:
        return self.function or f"{self.path.name}+{self.address:#x}"


def native_stacks(profile: str, root: Path) -> list[NativeStack]:
    """`root` is where the process's file system starts."""
    samples, mappings = jemalloc.parse(profile)
    libraries = cache(lambda path: Library(root / path.lstrip("/")))
    line_of = cache(Library.line)

    @cache
    def frame_at(returned_to: int) -> _Frame | None:
        call = returned_to - 1
        for mapping in mappings:
            if mapping.start <= call < mapping.end:
                library = libraries(mapping.path)
                address = library.address(call - mapping.start + mapping.offset)
                return _Frame(PurePosixPath(mapping.path), library, address, library.function(address))
        return None

    stacks = []
    for sample in samples:
        frames = _outside_ruby([frame for frame in map(frame_at, sample.addresses) if frame])
        if frames and frames[0].path.name != _TRACER:
            caller = frames[0]
            stacks.append(
                NativeStack(
                    gem=next((_gem(frame.path) for frame in reversed(frames) if frame.is_extension), None),
                    library=caller.path.name,
                    function=caller.function,
                    offset=caller.address,
                    line=line_of(caller.library, caller.address),
                    frames=[frame.label for frame in reversed(frames)],
                    blocks=sample.blocks,
                    bytes=sample.bytes,
                )
            )
    return stacks


def _outside_ruby(frames: Sequence[_Frame]) -> list[_Frame]:
    """From the caller of the allocator out to the function that Ruby called. Empty if the memory is Ruby's own."""
    frames = list(dropwhile(_is_allocator, frames))
    in_ruby = list(takewhile(lambda frame: frame.is_ruby, frames))
    if len(in_ruby) > _MAX_RUBY_MALLOC_DEPTH or (
        in_ruby and in_ruby[-1].function and not _RUBYS_MALLOC.search(in_ruby[-1].function)
    ):
        return []
    outside = list(takewhile(lambda frame: not frame.is_ruby, frames[len(in_ruby) :]))
    # What is left of the C library here is the start of a thread.
    return [frame for frame in outside if not _is_allocator(frame)]


def _is_allocator(frame: _Frame) -> bool:
    return not frame.is_ruby and not _ALLOCATORS.isdisjoint(frame.library.names)


def _gem(extension: PurePosixPath) -> str:
    # Bundler keeps built extensions in extensions/PLATFORM/VERSION/NAME-VERSION/.
    gem = gem_of(re.sub(r"/extensions/[^/]+/[^/]+/", "/gems/", str(extension)))
    return extension.stem if gem in (APPLICATION, RUBY) else gem
