"""Finds, in the C stack of a sample, the code that the running Ruby method consists of, and the function to name."""

import re
from collections.abc import Sequence
from itertools import dropwhile, groupby, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from heapgraph.capture.native.symbols import Library, demangled

# Functions that only pass a request for memory on, also those of C++'s and Rust's standard libraries.
_PASSES_ON = re.compile(
    r"(?i:[mcz]alloc|realloc|strn?dup)|^_Zn[wa]|^_ZN?K?(S[tas]|9__gnu_cxx|5alloc)|__r(ust|dl)_alloc"
)
# Ruby's functions that hand C code plain memory. Its other functions allocate for objects.
_RUBYS_MALLOC = re.compile(r"alloc|ruby_strdup|^(rb_)?st_")
# Here Ruby calls a method or a block, so what lies further out is another method's.
_CALLS_RUBY_CODE = re.compile(
    r"^(rb_)?vm_(exec|call|sendish|invoke|yield)|^rb_(yield|funcall|proc_call|block_call|ec_exec)|^ruby_run_node"
)
_WRAPS_A_CALL = re.compile(r"^rb_(ensure|protect|rescue|nogvl|thread_call_with|exec_recursive)")
# A stripped Ruby may not name the call of a method. An extension's call of Ruby reaches malloc within this many frames.
_MAX_RUBY_DEPTH = 6


class CFrame(NamedTuple):
    path: PurePosixPath
    library: Library
    address: int
    symbol: str | None

    @property
    def is_ruby(self) -> bool:
        return "ruby_xmalloc" in self.library.names

    @property
    def is_profiler(self) -> bool:
        return not self.is_ruby and not self.library.names.isdisjoint(("mallctl", "Init_heapgraph_frames"))

    @property
    def is_runtime(self) -> bool:
        """Of the C library, or of C++'s."""
        return not self.is_ruby and not self.library.names.isdisjoint(("malloc", "_Znwm"))

    @property
    def is_extension(self) -> bool:
        return self.library.is_extension

    @property
    def is_libffi(self) -> bool:
        return self.path.name.startswith("libffi.") or (self.symbol or "").startswith("ffi_call")

    @property
    def label(self) -> str:
        return demangled(self.symbol) if self.symbol else f"{self.path.name}+{self.address:#x}"


def of_running_method(frames: Sequence[CFrame]) -> list[CFrame]:
    """From the caller of malloc out to the function that Ruby called, as far as that can be told."""
    own: list[CFrame] = []
    for is_ruby, group in groupby(dropwhile(lambda frame: frame.is_profiler, frames), lambda f: f.is_ruby):
        run = list(group)
        inside = list(takewhile(lambda frame: not _CALLS_RUBY_CODE.search(frame.symbol or ""), run))
        if is_ruby and any(frame.is_extension for frame in own):
            break
        if is_ruby and (len(inside) < len(run) or len(run) > _MAX_RUBY_DEPTH):
            return own or inside or run[:1]
        own += run
    return own


def is_from_ruby(frames: Sequence[CFrame]) -> bool:
    """Whether Ruby wanted the memory, as for a string, rather than handing it to other C code."""
    in_ruby = list(takewhile(lambda frame: frame.is_ruby, dropwhile(lambda frame: frame.is_runtime, frames)))
    if all(frame.is_ruby or frame.is_runtime for frame in frames):
        return any(frame.is_ruby for frame in frames)
    entry = in_ruby[-1].symbol if in_ruby else None
    return bool(entry and not _RUBYS_MALLOC.search(entry) and not _WRAPS_A_CALL.search(entry))


def nearest_named(frames: Sequence[CFrame]) -> CFrame | None:
    """Many functions lead to `strdup` or `ruby_xmalloc`, so these are named only where no caller has a name."""
    called = takewhile(lambda frame: not frame.is_libffi, frames)
    named = [frame for frame in called if frame.symbol and not _WRAPS_A_CALL.search(frame.symbol)]
    telling = (
        frame
        for frame in named
        if not frame.is_runtime
        and not (_RUBYS_MALLOC if frame.is_ruby else _PASSES_ON).search(frame.symbol or "")
    )
    return next(telling, named[-1] if named else None)
