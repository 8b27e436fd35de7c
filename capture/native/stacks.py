"""Turns jemalloc's samples into stacks with names, in C and in Ruby."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

from heapgraph.capture import processes
from heapgraph.capture.native import c_frames, jemalloc, ruby_frames
from heapgraph.capture.native.c_frames import CFrame
from heapgraph.capture.native.jemalloc import SampledStack
from heapgraph.capture.native.symbols import library_at
from heapgraph.common.native_profile import NativeOrigin, NativeProfile, NativeSample, NativeStack
from heapgraph.common.origins import APPLICATION, RUBY, gem_of

_TRACER = "objspace.so"
_BRIDGES = ("ffi", "fiddle")
# A buffer that grows by realloc is always new, so a block of this size counts however late it was allocated.
_LARGE_BLOCK_BYTES = 1 << 20


def named_profile(profile: str, pid: int, collected_at: float) -> NativeProfile:
    """`collected_at` is just before the process last collected its garbage."""
    samples, mappings = jemalloc.parse(profile)
    root, folder = processes.root_of(pid), Path(f"/proc/{pid}/cwd")
    library_of = cache(lambda path: library_at(root / path.lstrip("/")))

    @cache
    def frame_at(returned_to: int) -> CFrame | None:
        call = returned_to - 1
        for mapping in mappings:
            if mapping.start <= call < mapping.end:
                library = library_of(mapping.path)
                address = library.address(call - mapping.start + mapping.offset)
                return CFrame(PurePosixPath(mapping.path), library, address, library.function(address))
        return None

    alike: dict[object, list[SampledStack]] = {}
    for each in samples:
        if (each.time or 0) < collected_at or each.bytes >= each.blocks * _LARGE_BLOCK_BYTES:
            alike.setdefault((*each.addresses, each.method, *each.ruby_frames), []).append(each)
    stacks = []
    for group in alike.values():
        sample = group[0]
        frames = c_frames.of_running_method([frame for frame in map(frame_at, sample.addresses) if frame])
        is_agents = any(gem_of(frame.file) == "heapgraph" for frame in sample.ruby_frames[:1])
        if frames and not is_agents and all(frame.path.name != _TRACER for frame in frames):
            stack = _stack(frames, group)
            stacks.append(replace(stack, ruby_frames=ruby_frames.spelled(sample.ruby_frames, root, folder)))
    padding = sum(each.padding_bytes for group in alike.values() for each in group)
    return NativeProfile(stacks, collected_at, padding_bytes=padding)


def _stack(frames: list[CFrame], samples: list[SampledStack]) -> NativeStack:
    named = c_frames.nearest_named(frames)
    callers = (frame for frame in frames if not (frame.is_ruby or frame.is_runtime or frame.is_libffi))
    caller = named or next(callers, frames[0])
    extension = next((frame.path for frame in reversed(frames) if frame.is_extension), None)
    gem, origin = _maker(extension) if extension else (None, None)
    is_from_ruby = c_frames.is_from_ruby(frames)
    return NativeStack(
        gem=gem,
        library=caller.path.name,
        function=named.label if named else "malloc",
        offset=caller.address,
        # Ruby's debug information takes seconds to read, and its users do not edit its source.
        line=None if caller.is_ruby or caller.is_runtime else caller.library.line(caller.address),
        frames=[frame.label for frame in reversed(frames)],
        blocks=sum(each.blocks for each in samples),
        bytes=sum(each.bytes for each in samples),
        origin=origin or ("ruby" if is_from_ruby else None),
        is_from_ruby=is_from_ruby,
        method=samples[0].method,
        release=samples[0].release,
        samples=[NativeSample(each.time, each.bytes) for each in samples if each.time],
    )


def _maker(extension: PurePosixPath) -> tuple[str, NativeOrigin]:
    """The gem's name, or else the extension's own."""
    # Bundler keeps built extensions in extensions/PLATFORM/VERSION/NAME-VERSION/.
    folder = re.sub(r"/extensions/[^/]+/[^/]+/", "/gems/", str(extension.parent))
    gem = gem_of(f"{folder}/{extension.stem}.rb")
    name = extension.stem.removesuffix("_c") if gem in (APPLICATION, RUBY) or gem == extension.stem else gem
    if name in _BRIDGES:
        return name, "ffi"
    return name, "application" if gem == APPLICATION else "ruby" if gem == RUBY else "gem"
