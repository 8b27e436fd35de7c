"""Starting a program under jemalloc's heap profiler, and reading its profiles."""

import ctypes
import hashlib
import json
import math
import mmap
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from heapgraph.common import folders
from heapgraph.common.errors import CaptureError
from heapgraph.common.native_profile import SAMPLING_BYTES
from heapgraph.common.progress import Progress

_SETTINGS = f"prof:true,lg_prof_sample:{SAMPLING_BYTES.bit_length() - 1}"
_MIN_SAMPLED_BYTES = 4 * mmap.PAGESIZE  # jemalloc 5 enlarges a sampled block to this, and counts it so
_SAMPLE = re.compile(r"^@((?: 0x[0-9a-f]+)+)\n +t\*: (\d+): (\d+)", re.MULTILINE)
_MAPPING = re.compile(r"^([0-9a-f]+)-([0-9a-f]+) ..x. ([0-9a-f]+) \S+ \d+ +(/.*)", re.MULTILINE)
_SOURCES = [Path(__file__).with_name(name) for name in ("frames.c", "one_malloc.c")]
# frames.c adds words with these top bytes to a stack, and the agent adds their names to the profile.
_TIME, _METHOD, _FRAME = 0xF1, 0xF2, 0xF3
_NAMES_HEADING = "\nRUBY_NAMES:\n"


class RubyFrame(NamedTuple):
    file: str
    line: int
    label: str


class SampledStack(NamedTuple):
    addresses: list[int]  # where each call returns to, innermost first
    blocks: int
    bytes: int
    padding_bytes: int
    time: float | None  # of the allocation
    method: str | None  # the C method that was running
    release: str | None
    ruby_frames: list[RubyFrame]  # innermost first


class CodeMapping(NamedTuple):
    start: int
    end: int
    offset: int  # in the file
    path: str


def environment(progress: Progress) -> dict[str, str]:
    """The variables that put a program under the profiler."""
    if sys.platform != "linux":
        raise CaptureError("--native works on Linux only.", "Run the program and heapgraph in a container.")
    library = os.environ.get("HEAPGRAPH_JEMALLOC") or "libjemalloc.so.2"
    # The dynamic linker complains of a missing library, and jemalloc of a setting that it was built without.
    trial = subprocess.run(
        ["true"], env={"LD_PRELOAD": library, "MALLOC_CONF": _SETTINGS}, capture_output=True
    )
    if trial.returncode or trial.stderr:
        raise CaptureError(
            f"--native needs a jemalloc that can profile, and {library} is missing or cannot.",
            "On Debian or Ubuntu: apt install libjemalloc2. Elsewhere, install the package jemalloc, or build it "
            "with --enable-prof and name the library in HEAPGRAPH_JEMALLOC.",
        )
    variables = {
        "LD_PRELOAD": ":".join(filter(None, [library, os.environ.get("LD_PRELOAD")])),
        "MALLOC_CONF": ",".join(filter(None, [os.environ.get("MALLOC_CONF"), _SETTINGS])),
        "HEAPGRAPH_NATIVE": "1",
    }
    try:
        variables["HEAPGRAPH_NATIVE_FRAMES"] = str(_frames_library())
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error if isinstance(error, OSError) else error.stderr.strip().partition("\n")[0]
        progress.warn(
            f"--native will name C functions but no Ruby line, since its helper cannot be built: {cause}. "
            "A program that calls the C library's `free` through FFI or Fiddle may then abort. "
            "It needs a C compiler as `cc`. On Debian or Ubuntu: apt install gcc libc6-dev."
        )
    return variables


def _frames_library() -> Path:
    """The helper, built once for each version of its source and each kind of machine."""
    source = b"".join(file.read_bytes() for file in _SOURCES)
    digest = hashlib.sha256(source + platform.platform().encode()).hexdigest()[:16]
    library = folders.private(folders.private(folders.cache()) / f"frames-{digest}") / "heapgraph_frames.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as folder:
            built = Path(folder, library.name)
            command: list[str | Path] = ["cc", "-O2", "-shared", "-fPIC", *_SOURCES, "-ldl", "-o", built]
            subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
            built.replace(library)
    return library


def parse(profile: str) -> tuple[list[SampledStack], list[CodeMapping]]:
    """A block is sampled with a chance that grows with its size, so each stack is scaled by the inverse of that."""
    profile, _, appended = profile.partition(_NAMES_HEADING)
    names = json.loads(appended or '{"frames": {}, "methods": {}, "imports": []}')
    imports = {(file, label): name for file, label, name in names["imports"]}
    interval = int(profile.partition("\n")[0].removeprefix("heap_v2/"))
    samples = []
    for words, blocks, size in _SAMPLE.findall(profile):
        if int(blocks) and int(size):
            scale = 1 / -math.expm1(-int(size) / int(blocks) / interval)
            padding = max(int(blocks) * _MIN_SAMPLED_BYTES - int(size), 0)
            sample = _sample(words, round(int(blocks) * scale), round(int(size) * scale), padding, names)
            samples.append(_as_imported(sample, imports))
    mappings = [
        CodeMapping(int(start, 16), int(end, 16), int(offset, 16), path)
        for start, end, offset, path in _MAPPING.findall(profile)
    ]
    return samples, mappings


def _sample(words: str, blocks: int, size: int, padding: int, names: dict[str, Any]) -> SampledStack:
    addresses, frames = [], []
    time = method = release = None
    for word in (int(each, 16) for each in words.split()):
        kind, value = divmod(word, 1 << 56)
        if kind == _TIME:
            time = value / 1000
        elif kind == _METHOD:
            method, release = names["methods"].get(str(value), (None, None))
        elif kind == _FRAME:
            text, line = divmod(value, 1 << 32)
            if str(text) not in names["frames"]:  # made after the names were listed
                break
            file, label = names["frames"][str(text)]
            frames.append(RubyFrame(file, ctypes.c_int32(line).value, label))
        else:
            addresses.append(word)
    return SampledStack(addresses, blocks, size, padding, time, method, release, frames)


def _as_imported(sample: SampledStack, imports: dict[tuple[str, str], str]) -> SampledStack:
    """The method that Fiddle's `extern` made stands for the C function. Its line is only the declaration."""
    name = next((imports.get((frame.file, frame.label)) for frame in sample.ruby_frames[:1]), None)
    return sample._replace(method=name, release=None, ruby_frames=sample.ruby_frames[1:]) if name else sample
