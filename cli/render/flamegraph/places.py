"""Frames that are places in the source: a site, `file:line`, or a frame of a stack, `file:line:in method`."""

import re
from typing import NamedTuple

from heapgraph.common.origins import APPLICATION, UNKNOWN_GEM, gem_of

_PLACE = re.compile(
    r"(?P<file>.*?[^:])(?::(?P<line>-?\d{1,9})(?::in (?P<method>.*))?|(?P<rest> \(small sites\)))", re.DOTALL
)
_APPLICATION_FOLDERS = 2  # as in `app/models`


class Place(NamedTuple):
    file: str
    line: int | None  # None for the sum of a file's small sites
    method: str | None

    @property
    def where(self) -> str:
        """Such as "relation.rb:12 in activerecord". A narrow box shows only the start, so the file is first."""
        path = self.file.replace("\\", "/")
        if "/" in path:
            path = path.removeprefix("<internal:").removesuffix(">")
        *folders, name = path.split("/")
        gem = gem_of(self.file)
        is_named = folders and gem not in (APPLICATION, UNKNOWN_GEM)
        home = gem.strip("()") if is_named else "/".join(folders[-_APPLICATION_FOLDERS:])
        return name + (f":{self.line}" if self.line is not None else "") + (f" in {home}" if home else "")

    @property
    def caption(self) -> str:
        if self.line is None:
            return f"{self.where} (small sites)"
        return f"{self.where} · {self.method}" if self.method else self.where


def place_of(name: str) -> Place | None:
    found = _PLACE.fullmatch(name)
    return found and Place(found["file"], int(found["line"]) if found["line"] else None, found["method"])
