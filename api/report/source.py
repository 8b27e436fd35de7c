"""The source around a guilty line.

A dump is data from elsewhere, and can name any file. So the user, never the dump, says where the application is,
and only Ruby source inside that folder is read.
"""

import codecs
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from heapgraph.api.leaks import LeakReport
from heapgraph.common.errors import UsageError
from heapgraph.common.frames import is_own
from heapgraph.diagnosis.report import Suspect

# Not every `.erb`: `database.yml.erb` is no Ruby source.
_SUFFIXES = (".rb", ".rake", ".ru", ".html.erb", ".haml", ".slim", ".jbuilder", ".builder")
_PLACE = re.compile(r"(.+):[0-9]{1,9}", re.DOTALL)
_MAX_FILE_BYTES = 2_000_000
_MAX_LINE_LENGTH = 200
_CONTEXT_LINES = 4


@dataclass(frozen=True)
class Excerpt:
    place: str  # `file:line`, as the report has it
    file: str  # from the application's folder
    line: int
    first_line: int
    lines: list[str]
    is_doubtful: bool  # the file was changed after the dump, or the process ran a copy in another folder


class Application:
    """The folder `given`, or else the project of the working directory."""

    def __init__(self, given: Path | None) -> None:
        if given and not given.is_dir():
            raise UsageError(f"There is no folder {given}.", "Give --source the application's folder.")
        start = (given or Path.cwd()).resolve()
        projects = (each for each in (start, *start.parents) if (each / "Gemfile").is_file())
        self._folder = start if given else next(filter(_is_specific, projects), start)
        is_project = any((self._folder / name).exists() for name in ("Gemfile", ".git"))
        self._has_subfolders = bool(given) or (is_project and _is_specific(self._folder))

    def excerpt(self, place: str, taken: str | None) -> Excerpt | None:
        """`taken` is when the process was seen at that place."""
        if not is_quotable(place):
            return None
        named, _, number = place.rpartition(":")
        try:
            return self._read(place, named, int(number), taken)
        except (OSError, ValueError, RuntimeError):  # a name that is too long or has a NUL; a loop of links
            return None

    def _read(self, place: str, named: str, line: int, taken: str | None) -> Excerpt | None:
        inside = (each for each in self._candidates(named) if each.resolve().is_relative_to(self._folder))
        path = next((each for each in inside if each.exists()), None)
        if not (path and self._is_source(real := path.resolve())):
            return None
        # Ruby counts only line feeds.
        content = real.read_bytes().removeprefix(codecs.BOM_UTF8).removesuffix(b"\n")
        lines = content.decode(errors="replace").split("\n")
        if not 1 <= line <= len(lines):
            return None
        first = max(line - _CONTEXT_LINES, 1)
        shown = [_cut(each.rstrip().expandtabs(2)) for each in lines[first - 1 : line + _CONTEXT_LINES]]
        is_changed = taken is not None and real.stat().st_mtime > datetime.fromisoformat(taken).timestamp()
        is_copy = path != self._folder / named
        return Excerpt(
            place, real.relative_to(self._folder).as_posix(), line, first, shown, is_changed or is_copy
        )

    def _candidates(self, named: str) -> Iterator[Path]:
        """A server has the application in another folder, such as `/app`. Longer ends of its path come first."""
        yield self._folder / named
        path = PurePosixPath(named)
        if path.is_absolute():
            yield from (self._folder.joinpath(*path.parts[at:]) for at in range(2, len(path.parts)))

    def _is_source(self, file: Path) -> bool:
        is_inside = file.is_relative_to(self._folder) if self._has_subfolders else file.parent == self._folder
        return (
            is_inside
            and _is_own_ruby(str(file))
            and file.is_file()
            and file.stat().st_size <= _MAX_FILE_BYTES
        )


def is_quotable(place: str | None) -> bool:
    """Whether it reads like a line of the application's Ruby source."""
    found = _PLACE.fullmatch(place or "")
    return bool(found and _is_own_ruby(found[1]))


def guilty_line(suspect: Suspect) -> str | None:
    """The line that adds to the holder, or else the application's that makes most of the objects."""
    sites = (site.site for site in suspect.sites if is_quotable(site.site))
    return suspect.app_line or next(sites, None)


def guilty_lines(leaks: LeakReport) -> list[str]:
    suspects = [
        suspect for each in (leaks, *(each.leaks for each in leaks.processes)) for suspect in each.suspects
    ]
    places = [*map(guilty_line, suspects), *(peak.app_line for peak in leaks.peaks)]
    return [place for place in dict.fromkeys(places) if place]


def _is_own_ruby(file: str) -> bool:
    return file.endswith(_SUFFIXES) and is_own(file)


def _is_specific(folder: Path) -> bool:
    """A home folder, the temporary one and those above them hold many projects."""
    return not any(
        each.resolve().is_relative_to(folder) for each in (Path.home(), Path(tempfile.gettempdir()))
    )


def _cut(line: str) -> str:
    return line[:_MAX_LINE_LENGTH] + ("…" if len(line) > _MAX_LINE_LENGTH else "")
