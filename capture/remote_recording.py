"""Reads a recording on another machine or in a container. Only the dumps that are asked for are transferred."""

import base64
import json
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from heapgraph.capture.remote import Relay
from heapgraph.common.errors import CaptureError, DumpError
from heapgraph.common.private_files import replacing
from heapgraph.common.progress import Progress
from heapgraph.common.recordings import DUMP_NAME, MAX_TIMELINE_BYTES, Recorded, check_size, recorded_timeline
from heapgraph.common.sidecars import sidecar_path
from heapgraph.common.timeline import FILE_NAME


@contextmanager
def recorded_via(via: str, folder: str, workspace: Path, progress: Progress) -> Iterator[list[Recorded]]:
    """Fetched dumps go into `workspace`."""
    with closing(Relay(via, f"recording {_encoded(folder)}")) as relay:
        far = _FarSide(relay, workspace, progress)
        yield far.processes(Path(folder))


class _FarSide:
    def __init__(self, relay: Relay, workspace: Path, progress: Progress) -> None:
        self._relay, self._workspace, self._progress = relay, workspace, progress

    def processes(self, folder: Path) -> list[Recorded]:
        listing = self._message()
        if "error" in listing:
            raise CaptureError(
                f"Cannot read {folder} on the far side: {listing['error']}.", "Check the path."
            )
        check_size(listing["processes"], folder)
        found = []
        for number in range(listing["processes"]):
            facts = self._message()
            shown = folder / facts["folder"]
            text = zlib.decompressobj().decompress(
                base64.b64decode(facts["timeline"]), MAX_TIMELINE_BYTES + 1
            )
            if not ((timeline := recorded_timeline(text, shown)) and timeline.origin):
                self._progress.warn(
                    f"{shown} is damaged, unreadable or no part of the recording, and was left out."
                )
                continue
            is_original = facts["inode"] == timeline.origin.inode
            found.append(
                Recorded(
                    shown,
                    timeline,
                    frozenset(filter(DUMP_NAME.fullmatch, facts["files"])),
                    partial(self._fetch, number, shown, text.partition(b"\n")[0]),
                    facts["is_locked"] or None,
                    is_original,
                    listing["boot"] is not None and listing["boot"] == timeline.origin.boot,
                    listing["time"] if is_original else facts["changed_at"],
                )
            )
        if not found:
            raise DumpError(
                f"There is no recording in {folder} on the far side.", "Give the folder of HEAPGRAPH_RECORD."
            )
        return found

    def _fetch(self, number: int, shown: Path, start: bytes, name: str) -> Path:
        dump = self._workspace / str(number) / name
        dump.parent.mkdir(0o700, exist_ok=True)
        dump.with_name(FILE_NAME).write_bytes(start)  # it names the dump
        for path in (dump, sidecar_path(dump)):
            self._relay.connection.sendall(f"{number} {_encoded(path.name)}\n".encode())
            unpacker = zlib.decompressobj()
            with (
                self._progress.step(f"Fetching {shown / path.name}", unit="bytes") as advance,
                replacing(path) as file,
            ):
                while "piece" in (message := self._message()):
                    advance(file.write(unpacker.decompress(base64.b64decode(message["piece"]))))
                if "error" in message:
                    raise DumpError(f"Cannot read {shown / path.name}: {message['error']}.", "Try again.")
        return dump

    def _message(self) -> dict[str, Any]:
        return dict(json.loads(self._relay.long_line()))


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()
