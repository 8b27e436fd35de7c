"""The names that a dump may get."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from heapgraph.common.errors import UsageError
from heapgraph.common.timeline import FILE_NAME, NewerFormatError, Timeline, decode

_EXTENSIONS = re.compile(
    r"(\.(json|jsonl|ndjson|heap|dump|hprof|rbkit|txt|log))?(\.(gz|zst|zstd))?$", re.IGNORECASE
)
_ROUND = re.compile(r"round-\d+")
# Passes over folders, `bundle exec`, `ruby` and its flags, but not `-e`, after which comes code.
_PROGRAM = re.compile(
    r"((\S*/)?(bundle exec|j?ruby[\d.]*)( -[rI] \S+| -(?!e)\S+)* (?!-))*(\S*/)?(?P<name>[A-Za-z][\w-]{0,29})"
)


def default_names(path: Path | None) -> Iterator[str]:
    """The file's stem, then made unique by its folder, then by a number.

    Every hunt and run numbers its dumps alike, so those are named after their process: `puma-4242-round-2-1`.
    """
    name = "stdin"
    if path:
        stem = _EXTENSIONS.sub("", path.name)
        name = _printable(stem if stem and stem != path.name else path.stem)
        if process := _process_of(path):
            name = f"{process}-{name}"
        elif folder := path.absolute().parent.name:
            yield name
            name = f"{_printable(folder)}-{name}"
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def _process_of(dump: Path) -> str | None:
    """Its program, pid and round, if it lies where a hunt, a run or a recording put it."""
    folder, round_name = dump.absolute().parent, []
    if _ROUND.fullmatch(folder.name):
        folder, round_name = folder.parent, [folder.name]
    timeline = folder / FILE_NAME
    start = _start_of(timeline)
    # Only a script's or a program's name will do, since other arguments may be secret.
    program = [match["name"]] if (match := _PROGRAM.match(start.command)) else []
    if start.origin:
        return "-".join([*program, str(start.pid)])
    if not (folder.name.isdigit() and (round_name or timeline.is_file())):
        return None
    return "-".join([*program, folder.name, *round_name])


def _start_of(timeline: Path) -> Timeline:
    with suppress(OSError, NewerFormatError, IndexError), timeline.open("rb") as file:
        return decode([file.readline()])[0]
    return Timeline()


def check_name(name: str) -> None:
    if not name.strip() or name == "-" or not name.isprintable():
        raise UsageError(f"{name!r} cannot be a dump's name.", "Choose one of printable characters.")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "_" for character in text)
