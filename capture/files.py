"""Dump files appear whole and private, or not at all."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from heapgraph.common import folders
from heapgraph.common.errors import CaptureError
from heapgraph.common.private_files import replacing, write_private
from heapgraph.common.sidecars import sidecar_path

FREE_SPACE_HINT = "Check free space and permissions there, or choose another folder."
_IGNORE_ALL = b"# Heap dumps, from heapgraph\n*\n"


class DumpFiles(NamedTuple):
    heap: IO[bytes]
    names: IO[bytes]


# Copies the first files to the second without their values.
Redact = Callable[[DumpFiles, DumpFiles], None]


def dump_folder(folder: Path) -> Path:
    """Create the folder, if need be. A new one ignores itself in Git, since dumps are large and hold secrets."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    for each in reversed(missing):
        folders.private(each)
    if missing and not any(map(_ignores_itself, missing[-1].parents[:2])):
        write_private(missing[-1] / ".gitignore", _IGNORE_ALL)
    return folder


def _ignores_itself(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / ".gitignore").read_bytes() == _IGNORE_ALL
    return False


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file of mode 0600 that becomes `path` only if the block succeeds."""
    try:
        dump_folder(path.parent)
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise CaptureError(
            f"Cannot write {path}: {error.strerror}. No file was left.", FREE_SPACE_HINT
        ) from None


@contextmanager
def dump_files(path: Path, redact: Redact | None) -> Iterator[DumpFiles]:
    """Yield the files to write a dump and its names to.

    Under redaction they have no names, so that not even SIGKILL leaves the values on the disk.
    """
    with whole_file(path) as heap, whole_file(sidecar_path(path)) as names:
        if not redact:
            yield DumpFiles(heap, names)
            return
        with (
            tempfile.TemporaryFile(dir=path.parent) as raw_heap,
            tempfile.TemporaryFile(dir=path.parent) as raw_names,
        ):
            yield (raw := DumpFiles(raw_heap, raw_names))
            redact(raw, DumpFiles(heap, names))


def copy_files(written: DumpFiles, kept: DumpFiles) -> None:
    """In the place of a `Redact`, so that the process never has a descriptor of the files that are kept."""
    for source, target in zip(written, kept, strict=True):
        source.seek(0)
        shutil.copyfileobj(source, target)


def next_dump(folder: Path, suffix: str, prefix: str = "") -> Path:
    """Number on from the dumps in `folder`, so that none is overwritten."""
    stems = (path.name.removeprefix(prefix).partition(".")[0] for path in folder.glob(f"{prefix}*.*"))
    return folder / f"{prefix}{max((int(stem) for stem in stems if stem.isdecimal()), default=0) + 1}{suffix}"
