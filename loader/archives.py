"""A series of dumps as it is handed over: a folder, a zip file or a tar file."""

import os
import re
import shutil
import tarfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from heapgraph.common import timeline
from heapgraph.common.errors import DumpError
from heapgraph.common.private_files import open_private
from heapgraph.common.progress import Progress
from heapgraph.loader.store.table_cache import TableCache

MAX_UNPACKED_BYTES = 64 << 30
MAX_MEMBERS = 10_000
_ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz|zst|zstd))?)$", re.IGNORECASE)
_DUMP = re.compile(r"\.(json|jsonl|ndjson|heap|dump|hprof|rbkit)(\.(gz|zst|zstd))?$", re.IGNORECASE)

Member = tuple[str, int, float, IO[bytes]]  # name, size, time and content


class Contents(NamedTuple):
    # Each file by the name to show for it, in the order of the numbers in their names.
    dumps: dict[Path, Path]
    timelines: list[Path]
    peak_dumps: dict[Path, Path]  # those that a hunt took at peaks


def is_folder_or_archive(path: str) -> bool:
    return os.path.isdir(path) or (os.path.isfile(path) and bool(_ARCHIVE.search(path)))  # noqa: PTH112, PTH113


@contextmanager
def unpacked(given: Path, progress: Progress) -> Iterator[Path]:
    """An archive's files exist only inside the `with`, since they hold values that a redacted load must not leave."""
    if given.is_dir():
        yield given
        return
    with TableCache().workspace() as workspace:
        folder = workspace / _ARCHIVE.sub("", given.name).strip(".")
        with progress.step(f"Unpacking {given}"):
            _unpack(given, folder)
        yield folder


def listed(given: Path, folder: Path, progress: Progress) -> Contents:
    from heapgraph.loader.readers import is_dump

    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    names = [name for name in names if _DUMP.search(name.name) and not _is_hidden(name.parts)]
    timelines = sorted(folder / name for name in names if name.name == timeline.FILE_NAME)
    names = [name for name in names if name.name != timeline.FILE_NAME]
    found = {}
    for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))):
        if is_dump(folder / name):
            found[given / name] = folder / name
        else:
            progress.warn(f"{given / name} is no heap dump, and was left out.")
    at_peaks = {
        shown: file
        for shown, file in found.items()
        if file.name.startswith(timeline.PEAK_PREFIX) and file.with_name(timeline.FILE_NAME) in timelines
    }
    return Contents(
        {shown: file for shown, file in found.items() if shown not in at_peaks}, timelines, at_peaks
    )


def no_dump_in(given: str) -> DumpError:
    return DumpError(
        f"There is no heap dump in {given}.",
        "Their names must end in .json, .jsonl, .heap, .dump, .hprof or .rbkit, and may add .gz or .zst.",
    )


def _is_hidden(parts: tuple[str, ...]) -> bool:
    """A Mac adds a `._NAME` file of attributes for each file."""
    return any(part.startswith(".") for part in parts)


def _unpack(archive: Path, folder: Path) -> None:
    """Only plain files are written, and only under `folder`, whatever their names say."""
    total = 0
    try:
        for count, (name, size, modified, content) in enumerate(_members(archive), 1):
            total += size
            if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
                raise DumpError(
                    f"{archive} has over {MAX_UNPACKED_BYTES >> 30} GiB or {MAX_MEMBERS:,} files, the limit for "
                    "an archive. Nothing was loaded.",
                    "Unpack the dumps that you want, and give their folder.",
                )
            parts = tuple(part for part in PurePosixPath(name.replace("\\", "/")).parts if part.strip("/."))
            if parts and not _is_hidden(parts):
                target = folder.joinpath(*parts)
                target.parent.mkdir(0o700, parents=True, exist_ok=True)
                with open_private(target) as file:
                    shutil.copyfileobj(content, file)
                os.utime(target, (modified, modified))
    except DumpError:
        raise
    except Exception as error:  # each decompressor has an error class of its own
        raise DumpError(
            f"Cannot unpack {archive}: {error}. Nothing was loaded.",
            "Copy it again, or unpack it yourself and give the folder.",
        ) from None


def _members(archive: Path) -> Iterator[Member]:
    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            for entry in (each for each in zipped.infolist() if not each.is_dir()):
                with zipped.open(entry) as content:
                    yield entry.filename, entry.file_size, time.mktime((*entry.date_time, 0, 0, -1)), content
        return
    from xopen import xopen

    with xopen(archive, "rb", threads=0) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, member.size, member.mtime, file
        # tarfile takes a cut between two files for the end. A decompressor knows better.
        while stream.read(1 << 20):
            pass
