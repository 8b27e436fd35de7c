"""Copies of dumps that can be attached to a public bug report. It needs no database."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from heapgraph.common import folders
from heapgraph.common.errors import HeapgraphError, NotFoundError, UsageError
from heapgraph.common.private_files import open_private
from heapgraph.common.progress import Progress
from heapgraph.common.sidecars import ARCHIVE_SUFFIXES, sidecar_path

if TYPE_CHECKING:
    from heapgraph.loader.redaction.files import Redactor

_DUMP_SUFFIXES = (".json", ".jsonl", *ARCHIVE_SUFFIXES)


@dataclass(frozen=True)
class RedactedFile:
    source: str
    file: str
    sidecar: str | None
    values: int  # how many were replaced in the dump
    dropped_lines: int


def redact(
    files: Sequence[str | os.PathLike[str]], output: str | os.PathLike[str], progress: Progress | None = None
) -> list[RedactedFile]:
    """Write CRuby dumps and their sidecars without string and symbol values: all of them, or none.

    `output` is a folder if there are several files, if that folder exists, or if it ends in a slash.
    """
    from heapgraph.loader.redaction.files import Redactor

    sources = [Path(file) for file in files]
    for source in sources:
        if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            raise NotFoundError(f"There is no file {source}.", "Check the path.")
    redactor = Redactor()
    try:
        targets = _targets(sources, os.fspath(output))
        _check_nothing_is_lost(sources, targets)
        folder = targets[0].parent
        folders.private(folder)
        with tempfile.TemporaryDirectory(".part", ".redact-", folder) as temporaries:
            written = [
                _copy(redactor, source, target, Path(temporaries), progress or Progress())
                for source, target in zip(sources, targets, strict=True)
            ]
            for temporary in list(Path(temporaries).iterdir()):
                temporary.replace(folder / temporary.name)
    except OSError as error:
        raise HeapgraphError(
            f"Cannot redact into {output}: {error}. The originals are untouched.",
            "Check free space and permissions, or choose another -o.",
        ) from None
    return written


def _targets(sources: list[Path], output: str) -> list[Path]:
    path = Path(output)
    if not sources or output == "-":
        raise UsageError(
            "Redaction needs dump files, and a file or folder to write to.", "Pass FILE... -o FOLDER."
        )
    if not (path.is_dir() or output.endswith(("/", os.sep))):
        if len(sources) == 1:
            return [path]
        if path.exists() or path.suffix in _DUMP_SUFFIXES:
            raise UsageError(f"{len(sources)} dumps cannot share the file {path}.", "Give -o a folder.")
    # `1.json` and `1.json.gz` would share a sidecar, so they count as one name.
    names = [sidecar_path(source).name.lower() for source in sources]
    taken: dict[str, Path] = {}
    for source, name in zip(sources, names, strict=True):
        folder = f"{source.absolute().parent.name}-" if names.count(name) > 1 else ""
        prefixes = chain([folder], (f"{folder}{number}-" for number in count(2)))
        prefix = next(prefix for prefix in prefixes if prefix.lower() + name not in taken)
        taken[prefix.lower() + name] = path / (prefix + source.name)
    return list(taken.values())


def _check_nothing_is_lost(sources: list[Path], targets: list[Path]) -> None:
    originals = [path for path in (*sources, *map(sidecar_path, sources)) if path.exists()]
    for target in filter(Path.exists, (*targets, *map(sidecar_path, targets))):
        if any(map(target.samefile, originals)):
            raise UsageError(
                f"That would overwrite {target}, an original.", "Give -o another name or folder."
            )
        if not target.is_file():
            raise UsageError(f"Cannot write {target}: it is not a regular file.", "Choose another -o.")


def _copy(
    redactor: "Redactor", source: Path, target: Path, temporaries: Path, progress: Progress
) -> RedactedFile:
    from xopen import xopen

    from heapgraph.loader.readers.source import open_source

    temporary = temporaries / target.name
    open_private(temporary).close()  # xopen keeps the permissions
    with (
        open_source(source, progress, allow_truncated=True) as opened,
        xopen(temporary, "wb", threads=0) as file,
    ):
        counts = redactor.copy_dump(opened, file)
    # Without sidecars or tracing, the files' times are all that shows their order.
    os.utime(temporary, (source.stat().st_mtime,) * 2)
    if counts.damaged_records:
        progress.warn(
            f"{source} is cut or has damaged records. The copy marks where, and has none of their text."
        )
    names = sidecar_path(temporary)
    if opened.sidecar:
        with open_private(names) as file:
            fault = redactor.copy_sidecar(opened.sidecar, file)
        if fault:
            names.unlink()
            progress.warn(f"{opened.sidecar} {fault}, so it was left out.")
    if not names.exists() and sidecar_path(target).exists():
        progress.warn(f"{sidecar_path(target)} was there before and may hold values. Do not attach it.")
    copied_names = str(sidecar_path(target)) if names.exists() else None
    return RedactedFile(str(source), str(target), copied_names, counts.values, counts.dropped_lines)
