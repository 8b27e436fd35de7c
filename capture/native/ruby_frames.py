"""Mends the Ruby stack of a sample, so that each line that is left really ran."""

import linecache
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from heapgraph.capture.native.jemalloc import RubyFrame
from heapgraph.common.frames import is_own

# A call that evaluates a string. With a block, `instance_eval` runs code that has lines of its own.
_EVALUATES = re.compile(r"^[^#]*(\beval\b|\b(instance|class|module)_eval\b(?!\s*(\(?\s*&|\{|do\b)))")
# Only a method's frame can be mistaken, and the application may have an `eval` of its own.
_METHOD_LABEL = re.compile(r"(?!<|block |eval$)")
_EVALUATED = "(eval)"
_MAX_OWN_FRAMES = 6


def spelled(frames: Sequence[RubyFrame], root: Path, folder: Path) -> list[str]:
    """`root` is where the process's file system starts, and `folder` where it works."""
    # Ruby gives code from a string, such as a template's, the file of the method whose binding it has.
    evaluated = {
        (frame.file, frame.label): at
        for at, (frame, caller) in enumerate(pairwise(frames))
        if _METHOD_LABEL.match(frame.label) and _EVALUATES.match(_source(caller, root, folder))
    }
    lines, own = [], 0
    for at, frame in enumerate(frames):
        file = _EVALUATED if at <= evaluated.get((frame.file, frame.label), -1) else frame.file
        if is_own(file):
            # YJIT does not keep the line of the innermost frame. Its caller's line must not take the blame.
            if not frame.line or own == _MAX_OWN_FRAMES:
                break
            own += 1
        lines.append(f"{file}:{frame.line}:in {frame.label}")
    return lines


def _source(frame: RubyFrame, root: Path, folder: Path) -> str:
    file = root / frame.file.lstrip("/") if frame.file.startswith("/") else folder / frame.file
    with suppress(OSError):
        return linecache.getline(str(file), frame.line) if file.is_file() else ""
    return ""
