"""Records each rise of a process's RSS as it happens, and dumps the heap as it was near the top."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from heapgraph.capture.agent import AgentProcess, ProcessEndedError
from heapgraph.capture.recorder import Recorder
from heapgraph.common.errors import CaptureError
from heapgraph.common.frames import own_place

# These bound the cost to the process and the disk. Repeats of a rise are not dumped again.
_MAX_DUMPED_RISES = 3
_MAX_ATTEMPTS = 8
_MAX_DISCARDS = 20  # each was forked for nothing
# A rise is dumped once it has paused. The application may soon reuse the memory, which ends the snapshot.
_PAUSE_SECONDS = 0.25
# A heap this small is dumped in a moment, so it need not wait for a pause; nor need a rise that may end in a kill.
_QUICK_OBJECTS = 150_000
_LONG_SECONDS = 4.0
_LARGER = 1.5  # a later snapshot of the same rise is worth a dump if it has risen this many times as far
_MUCH_LARGER = 3  # and so is a repeat, at this many times
_RECORDED_GROWTH = 1.1  # a rise under way is recorded again when it has grown by this factor
_ACTIVITY_SECONDS = 30.0
_CALM_SECONDS = 15.0
_STOP_SECONDS = 30.0


@dataclass
class _Known:
    record: dict[str, Any]
    heard_at: float
    recorded_bytes: int = 0
    tried_bytes: int = 0  # how far it had risen at the latest snapshot that was asked for
    is_dumped: bool = False


class PeakWatch:
    """A thread, with a connection of its own: a peak does not wait while the hunt loads a dump."""

    def __init__(self, process: AgentProcess, recorder: Recorder) -> None:
        self._process, self._recorder = process, recorder
        self._rises: dict[int, _Known] = {}
        self._activities: list[dict[str, Any]] = []
        self._recorded: tuple[float, list[dict[str, Any]]] = (time.monotonic(), [])
        self._attempts = self._discards = 0
        self._is_stopping = self._is_dumping = False
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def wait_for_calm(self) -> None:
        """A dump in the middle of a peak would show its memory as growth, and its GC would end a snapshot.

        A rise that lasts longer may be a leak.
        """
        began = time.monotonic()
        while self._thread.is_alive():
            waited, rises = time.monotonic() - began, list(self._rises.values())
            is_rising = any(
                not each.record["is_over"] and each.record["seconds"] <= _CALM_SECONDS for each in rises
            )
            if not ((is_rising and waited < _CALM_SECONDS) or (self._is_dumping and waited < _STOP_SECONDS)):
                return
            time.sleep(_PAUSE_SECONDS)

    def stop(self) -> None:
        """A dump that is under way gets some time to finish."""
        self._is_stopping = True
        self._thread.join(_STOP_SECONDS)
        self._process.close()

    def _watch(self) -> None:
        try:
            while not self._is_stopping:
                self._hear()
                for known in self._rises.values():
                    self._consider(known)
            self._hear(seconds=0)
        except ProcessEndedError:
            pass
        except CaptureError as error:
            self._recorder.notice("no peaks", f"{error.message} So peaks went unseen.")
        finally:
            for known in self._rises.values():
                self._record(known, at_least=1)
            self._record_activities()

    def _hear(self, seconds: float = 1) -> None:
        if any(map(_is_waiting, self._rises.values())):
            seconds = min(seconds, _PAUSE_SECONDS / 2)
        reply = self._process.ask(f"peaks {int(self._wants_snapshots())} {round(seconds * 1000)}")
        for record in reply["rises"]:
            known = self._rises.setdefault(record["id"], _Known(record, 0))
            known.record, known.heard_at = record, time.monotonic()
            self._record(known, at_least=0 if record["is_over"] else _RECORDED_GROWTH)
        self._activities = reply["activities"]
        if time.monotonic() - self._recorded[0] > _ACTIVITY_SECONDS:
            self._record_activities()

    def _wants_snapshots(self) -> bool:
        dumped = sum(known.is_dumped for known in self._rises.values())
        has_tries = self._attempts < _MAX_ATTEMPTS and self._discards < _MAX_DISCARDS
        return dumped < _MAX_DUMPED_RISES and has_tries and not self._is_stopping

    def _record(self, known: _Known, at_least: float) -> None:
        risen = known.record["rss_bytes"] - known.record["base_bytes"]
        if risen > known.recorded_bytes * at_least:
            known.recorded_bytes = risen
            self._recorder.add(
                "rise", **{key: value for key, value in known.record.items() if key != "snapshot"}
            )

    def _record_activities(self) -> None:
        if self._activities != self._recorded[1]:
            self._recorder.add("activities", totals=self._activities)
        self._recorded = time.monotonic(), self._activities

    def _consider(self, known: _Known) -> None:
        if not _is_waiting(known):
            return
        record, snapshot = known.record, known.record["snapshot"]
        risen = snapshot["rss_bytes"] - record["base_bytes"]
        is_wanted = risen >= known.tried_bytes * _LARGER and (known.is_dumped or self._is_new(record, risen))
        has_paused = record["is_over"] or time.monotonic() - known.heard_at > _PAUSE_SECONDS
        is_urgent = snapshot["objects"] < _QUICK_OBJECTS or record["seconds"] > _LONG_SECONDS
        if is_wanted and (has_paused or is_urgent):
            known.tried_bytes, snapshot["is_waiting"] = risen, False
            self._dump(known, snapshot)
        elif record["is_over"]:
            snapshot["is_waiting"] = False
            self._discards += 1
            self._process.ask(f"discard {record['id']}")

    def _is_new(self, record: dict[str, Any], risen: int) -> bool:
        """Whether no rise of the same work, and about as high, has a dump."""
        like = [
            each for each in self._rises.values() if each.is_dumped and _work(each.record) == _work(record)
        ]
        return self._wants_snapshots() and all(risen >= each.tried_bytes * _MUCH_LARGER for each in like)

    def _dump(self, known: _Known, snapshot: dict[str, Any]) -> None:
        self._attempts += not known.is_dumped
        # A snapshot is ended as soon as it would take memory. The rise is then judged by its counters.
        self._is_dumping = True
        with suppress(CaptureError):
            self._recorder.dump_peak(self._process, known.record["id"])
            known.is_dumped = True
        self._is_dumping = False


def _is_waiting(known: _Known) -> bool:
    return bool(known.record["snapshot"] and known.record["snapshot"]["is_waiting"])


def _work(record: dict[str, Any]) -> object:
    """The name of its largest share or else, outside requests and jobs, the application's line in it."""
    share = record["shares"][0] if record["shares"] else {"name": None, "stacks": []}
    return share["name"] or [own_place(stack["frames"]) for stack in share["stacks"][:1]]
