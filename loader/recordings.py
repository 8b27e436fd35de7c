"""Finds the processes of a recording in a folder on this machine."""

import fcntl
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from heapgraph.common.process_stat import process_stat
from heapgraph.common.progress import Progress
from heapgraph.common.recordings import (
    DUMP_NAME,
    MAX_TIMELINE_BYTES,
    Recorded,
    check_size,
    recorded_timeline,
)
from heapgraph.common.timeline import FILE_NAME, Origin

_START_BYTES = 4096


def recorded_in(given: Path, folder: Path, progress: Progress) -> list[Recorded]:
    """`folder` is `given` itself, or where that archive was unpacked. Empty if it holds no recording."""

    def warn(error: OSError) -> None:
        if isinstance(error, PermissionError):  # each folder is its user's own
            progress.warn(f"Cannot read {error.filename}: {error.strerror}. So what is in it is left out.")

    paths = sorted(
        Path(top, FILE_NAME) for top, _, names in os.walk(folder, onerror=warn) if FILE_NAME in names
    )
    check_size(len(paths), given)
    found, others = [], []
    for path in paths:
        shown = given / path.parent.relative_to(folder)
        try:
            process = _read(path, shown, None if folder == given else given)
        except FileNotFoundError:  # the agent has just made room
            continue
        except OSError as error:
            others.append(f"Cannot read {shown}: {error.strerror}. So that process is left out.")
            continue
        if process:
            found.append(process)
        else:
            others.append(f"{shown} is damaged or no part of the recording, and was left out.")
    for warning in others if found else []:
        progress.warn(warning)
    return found


def _read(path: Path, shown: Path, archive: Path | None) -> Recorded | None:
    # The lock comes first: a process that exits meanwhile has then written its last word by the time that is read.
    is_locked = _is_locked(path.with_name(".lock"))
    with path.open("rb") as file:
        start = recorded_timeline(file.readline(_START_BYTES), shown)
        if not (start and start.origin):
            return None
        origin = start.origin
        is_alive = is_locked or _is_alive(start.pid, origin)
        file.seek(0)
        timeline = recorded_timeline(file.read(MAX_TIMELINE_BYTES + 1), shown) or start
    is_original = not archive and path.parent.stat().st_ino == origin.inode
    return Recorded(
        shown,
        timeline,
        frozenset(each.name for each in path.parent.iterdir() if DUMP_NAME.fullmatch(each.name)),
        path.with_name,
        is_alive,
        is_original,
        origin.boot is not None and origin.boot == _boot(),
        time.time() if is_original else archive.stat().st_mtime if archive else path.stat().st_ctime,
    )


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:  # a copy may lack it, and some volumes have no locks
        pass
    return False


def _is_alive(pid: int | None, origin: Origin) -> bool | None:
    """None unless its pid means the same here."""
    with suppress(OSError):
        if origin.boot == _boot() and origin.pid_namespace == Path("/proc/self/ns/pid").stat().st_ino:
            try:
                stat = process_stat(pid or 0)
            except (FileNotFoundError, ProcessLookupError):
                return False
            return not stat.is_zombie and stat.start_ticks == origin.start_ticks
    return None


@cache
def _boot() -> str | None:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None
