"""Takes the dumps of one process, and writes its time line beside them."""

import json
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from heapgraph.capture.agent import AgentProcess
from heapgraph.capture.files import FREE_SPACE_HINT, dump_folder, next_dump
from heapgraph.capture.live import LiveProcess
from heapgraph.common import timeline
from heapgraph.common.clock import Clock
from heapgraph.common.errors import CaptureError
from heapgraph.common.private_files import open_private
from heapgraph.common.sidecars import sidecar_path


class Recorder:
    """Records stay in memory until `begin`, so a process that is left out leaves no folder."""

    def __init__(
        self, folder: Path, pid: int, command: str, source: str, clock: Clock, is_redacted: bool = False
    ) -> None:
        self.folder = folder
        self.timeline = timeline.Timeline()
        self.files: list[Path] = []
        self.peak_files: list[Path] = []
        self._clock, self._is_redacted = clock, is_redacted
        self._lock = threading.RLock()  # peaks are recorded by a thread of their own
        self._unwritten = bytearray()
        self._has_begun = False
        self.add("start", format=timeline.FORMAT, pid=pid, command=command, source=source)

    def begin(self) -> None:
        if self._has_begun:
            return
        path = self.folder / timeline.FILE_NAME
        try:
            dump_folder(self.folder)
            if path.exists() and path.read_bytes()[-1:] not in (b"", b"\n"):  # an earlier hunt was cut off
                self._unwritten[:0] = b"\n"
            self._write()
        except OSError as error:
            raise CaptureError(f"Cannot write {path}: {error.strerror}.", FREE_SPACE_HINT) from None
        self._has_begun = True

    def add(self, kind: str, **fields: Any) -> None:
        """A field that is None is left out."""
        known = {name: value for name, value in fields.items() if value is not None}
        record = {"kind": kind, "time": round(self._clock.now(), 3), **known}
        line = timeline.encode(timeline.without_values(record) if self._is_redacted else record)
        # Read back from the text, so that the hunt sees exactly what a later reader of the file does.
        with self._lock:
            self.timeline.add(json.loads(line))
            self._unwritten += f"{line}\n".encode()
        if self._has_begun:
            with suppress(OSError):  # on a full disk the records wait, and the verdict has them all the same
                self._write()

    def notice(self, code: str, text: str) -> None:
        if (code, text) not in self.timeline.notices:
            self.add("notice", code=code, text=text)

    def dump(self, process: LiveProcess, subfolder: str = "", fork: bool = True) -> Path:
        self.begin()
        time, work = round(self._clock.now(), 3), self.timeline.readings[-1].work
        process.dump(path := next_dump(self.folder / subfolder, process.suffix), fork=fork)
        self.files.append(path)
        file = path.relative_to(self.folder).as_posix()
        self.add("dump", time=time, work=work, file=file, dump_time=_time_in_sidecar(path))
        return path

    def dump_peak(self, process: AgentProcess, rise: int) -> None:
        """A later dump of the same rise replaces the earlier, as it is nearer to the top."""
        self.begin()
        earlier = [self.folder / each.file for each in self.timeline.peak_dumps if each.rise == rise]
        snapshot = process.dump_snapshot(
            path := next_dump(self.folder, process.suffix, timeline.PEAK_PREFIX), rise
        )
        self.add("peak dump", rise=rise, file=path.name, dump_time=_time_in_sidecar(path), **snapshot)
        self.peak_files = [*(file for file in self.peak_files if file not in earlier), path]
        for file in earlier:
            file.unlink(missing_ok=True)
            sidecar_path(file).unlink(missing_ok=True)

    def _write(self) -> None:
        with self._lock, open_private(self.folder / timeline.FILE_NAME, "ab") as file:
            while self._unwritten:
                del self._unwritten[: os.write(file.fileno(), self._unwritten)]


def _time_in_sidecar(dump: Path) -> str:
    with sidecar_path(dump).open("rb") as file:
        file.readline()
        return str(json.loads(file.readline())["time"])
