"""Finds the `.cypher` files and reads their headers."""

import difflib
import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from heapgraph.common.errors import NotFoundError, QueryError
from heapgraph.queries.parameters import Parameter, used_in

# What a query can need of a dump. `identity` is for following objects from one dump to the next.
# The last three all mean that the dump must have GC roots.
NEEDS = (
    *("outline", "objects", "tracing", "values", "identity", "superclasses", "keys", "gems"),
    *("roots", "reachability", "dominators"),
)
_HEADER_LINE = re.compile(r"//\s*([a-z_]+):\s*(.*)")
_OBJECT_LEVEL = re.compile(r"[:|&]\s*`?(?:Object|Root|Location|REFERENCES|OWNS)\b")


@dataclass(frozen=True)
class Query:
    name: str
    topic: str
    question: str
    parameters: tuple[Parameter, ...]
    needs: frozenset[str]
    returns: tuple[str, ...]
    caveats: tuple[str, ...]
    header: str
    cypher: str  # without the header


def user_folder() -> Path:
    return Path(os.environ.get("HEAPGRAPH_QUERIES") or platformdirs.user_config_path("heapgraph") / "queries")


def names() -> list[str]:
    return list(_files())


def all_queries(warn: Callable[[str], None]) -> list[Query]:
    """A user's file that cannot be read is left out, so that it cannot hide the rest."""
    queries = []
    for path, topic in _files().values():
        try:
            queries.append(_read(path, topic))
        except QueryError as error:
            if topic != "yours":
                raise
            warn(error.message)
    return queries


def find(name: str) -> Query:
    """A query of the library or of the user's folder, or the file with that path."""
    if name.endswith(".cypher") and Path(name).is_file():
        return _read(Path(name), "yours")
    files = _library() if name in _library() else _files()
    if name not in files:
        similar = difflib.get_close_matches(name, files, 3)
        guess = f"Did you mean {' or '.join(similar)}? " if similar else ""
        raise NotFoundError(f"There is no query named {name}.", f"{guess}`heapgraph queries` lists them.")
    return _read(*files[name])


def ad_hoc(cypher: str) -> Query:
    """Cypher without a header. Parameters other than `$dump`, `$address` and `$limit` are text."""
    known = {"address": "address", "limit": "int = 20"}
    parameters = [Parameter.parse(f"{name} {known.get(name, 'str')}") for name in sorted(used_in(cypher))]
    return Query("given", "yours", "", tuple(parameters), frozenset(needs_of(cypher)), (), (), "", cypher)


def needs_of(cypher: str) -> set[str]:
    """What the text itself shows that it needs."""
    return {"objects"} if _OBJECT_LEVEL.search(cypher) else set()


@functools.cache
def _library() -> dict[str, tuple[Path, str]]:
    return {path.stem: (path, path.parent.name) for path in sorted(Path(__file__).parent.glob("*/*.cypher"))}


def _files() -> dict[str, tuple[Path, str]]:
    """The library's own names win, because the commands depend on what those queries return."""
    files = dict(_library())
    for path in sorted(user_folder().rglob("*.cypher")):
        files.setdefault(f"my-{path.stem}" if path.stem in files else path.stem, (path, "yours"))
    return files


def _read(path: Path, topic: str) -> Query:
    try:
        lines = path.read_text("utf-8-sig", errors="replace").strip().splitlines()
    except OSError as error:
        raise QueryError(f"Cannot read {path}: {error.strerror}.", "Repair or remove it.") from None
    length = next((at for at, line in enumerate(lines) if not line.startswith("//")), len(lines))
    cypher = "\n".join(lines[length:]).strip().removesuffix(";")
    try:
        fields = _fields(lines[:length])
        parameters = tuple(map(Parameter.parse, fields["param"]))
        needs = set(_words(fields["needs"]))
        if unknown := needs - set(NEEDS):
            raise ValueError(f"`needs: {min(unknown)}` is not one of {', '.join(NEEDS)}")
        if not fields["question"] or not cypher:
            raise ValueError("it needs a `// question:` line, and Cypher below the header")
    except ValueError as error:
        raise QueryError(
            f"{path}: {error}.", "`heapgraph queries top-classes --source` prints a file to copy."
        ) from None
    if needs & {"reachability", "dominators"}:
        needs.add("roots")
    is_renamed = topic == "yours" and path.stem in _library()
    return Query(
        f"my-{path.stem}" if is_renamed else path.stem,
        topic,
        " ".join(fields["question"]),
        parameters,
        frozenset(needs | needs_of(cypher)),
        _words(fields["returns"]),
        tuple(fields["caveat"]),
        "\n".join(lines[:length]),
        cypher,
    )


def _fields(header: list[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {key: [] for key in ("question", "param", "needs", "returns", "caveat")}
    last: list[str] = []
    for line in header:
        if line.startswith("//   ") and last:  # an indented line continues the one above
            last[-1] += " " + line[2:].strip()
        elif match := _HEADER_LINE.fullmatch(line):
            if match[1] not in fields:
                raise ValueError(f"`{match[1]}` is not one of {', '.join(fields)}")
            last = fields[match[1]]
            last.append(match[2].strip())
    return fields


def _words(lines: list[str]) -> tuple[str, ...]:
    return tuple(word for line in lines for word in line.replace(",", " ").split())
